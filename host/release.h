/* The version of this release. */
#ifndef HOST_RELEASE_H
#define HOST_RELEASE_H

#define WEFT_RELEASE "0.2.0"

#endif
