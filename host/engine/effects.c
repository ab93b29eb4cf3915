#include "host/engine/engine.h"

void effects_clear(effects *pending) {
    weft_arena_free(&pending->arena);
    *pending = (effects){0};
}
