/* The version of this release. */
#ifndef HOST_RELEASE_H
#define HOST_RELEASE_H

#define WEFT_RELEASE "0.1.0"

#endif
