/* Telling a data directory from a copy of it. The file STAMP holds its own identity, which a copy of it does
 * not have, and is made anew at each start and stop, so that an older one written over it shows too. */
#ifndef HOST_ENGINE_EMBEDDED_STAMP_H
#define HOST_ENGINE_EMBEDDED_STAMP_H

#include "host/engine/embedded/directory.h"

/* False for a directory that has no stamp. */
bool stamp_shows_copy(const data_directory *directory);

weft_status stamp_renew(const data_directory *directory, weft_error *error);

#endif
