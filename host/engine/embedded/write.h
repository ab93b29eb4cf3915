/* Writing a batch of mutations: read each row, merge, report the change, and commit. */
#ifndef HOST_ENGINE_EMBEDDED_WRITE_H
#define HOST_ENGINE_EMBEDDED_WRITE_H

#include "host/engine/engine.h"

weft_status embedded_write(engine *base, engine_write *write, weft_error *error);

#endif
