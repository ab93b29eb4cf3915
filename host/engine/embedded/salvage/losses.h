/* Says in an operator's words what a flaw in the files has lost. */
#ifndef HOST_ENGINE_EMBEDDED_SALVAGE_LOSSES_H
#define HOST_ENGINE_EMBEDDED_SALVAGE_LOSSES_H

#include "host/engine/embedded/files/survey.h"
#include "host/engine/embedded/salvage/salvage.h"

/* Adds it to the report's findings, once that has its tables. */
void losses_report(salvage_report *report, const flaw *found, weft_arena *arena);

#endif
