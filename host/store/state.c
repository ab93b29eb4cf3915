#include "host/store/state.h"

weft_status store_put_state(weft_bytes key, weft_bytes value, weft_error *error) {
    effects pending = {0};
    WEFT_ARENA_PUSH(&pending.arena, pending.items, pending.count,
                    (effect){.kind = EFFECT_STATE, .key = key, .value = value});
    weft_status status = store_commit(&(engine_write){.effects = &pending}, error);
    effects_clear(&pending);
    return status;
}

weft_status store_read_state(weft_bytes first, weft_bytes end, size_t limit, weft_pair **pairs, size_t *count,
                             weft_arena *arena, weft_error *error) {
    generation *held = generation_acquire();
    weft_status status = ENGINE_CALL(held, JOIN_ENGINE_STATE, engine_state_target)(
        &(weft_pair){first, end}, limit, pairs, count, arena, error);
    generation_release(held);
    return status;
}

weft_bytes state_key(state_space space, const char *owner, weft_bytes key, weft_arena *arena) {
    weft_buf whole = {0};
    weft_buf_add_int(&whole, space, 1);
    weft_buf_add(&whole, weft_bytes_of(owner, strlen(owner) + 1));
    weft_buf_add(&whole, key);
    return weft_arena_take(arena, &whole);
}
