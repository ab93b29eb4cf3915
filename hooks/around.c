/* Around advice. libffi makes one closure with the join point's own signature, so the host calls it
 * just as it would the target. The closure walks the advice, and the last `proceed` calls the target. */
#include "config/suggest.h"
#include "hooks/call_stack.h"
#include "hooks/woven.h"

#include <ffi.h>
#include <fnmatch.h>

typedef struct wrapping {
    struct wrapping *next;
    const weft_join_point *at;
    any_function target;
    const weft_plugin *owner;
    around_advice *advice;
    size_t count;
    ffi_cif signature;
    ffi_closure *closure;
} wrapping;

typedef union outcome {
    weft_status status;
    size_t size;
    uint64_t number;
    void *pointer;
    ffi_arg widened; /* libffi passes a narrow result as this. */
} outcome;

/* One for each piece of advice, on its stack. */
struct weft_around {
    wrapping *wrapping;
    void **arguments;
    outcome *result;
    size_t position;
    bool proceeded;
};

static ffi_type *const ffi_types[] = {
    [WEFT_C_VOID] = &ffi_type_void,       [WEFT_C_STATUS] = &ffi_type_uint,
    [WEFT_C_SIZE] = &ffi_type_ulong,      [WEFT_C_UINT64] = &ffi_type_uint64,
    [WEFT_C_POINTER] = &ffi_type_pointer, [WEFT_C_ERROR] = &ffi_type_pointer,
};

static const weft_status unset = (weft_status)INT32_MAX;

static void call_target(wrapping *self, void **arguments, outcome *result) {
    plugin_enter(self->owner, self->at->name);
    ffi_call(&self->signature, self->target, result, arguments);
    plugin_leave();
    if (self->at->result == WEFT_C_STATUS)
        result->status = (weft_status)result->widened;
}

/* Where the call holds its weft_error *. A join point whose result is a status takes one last. */
static weft_error **error_of(const wrapping *self, void **arguments) {
    return arguments[self->at->parameter_count - 1];
}

static void run_from(wrapping *self, size_t position, void **arguments, outcome *result) {
    if (position == self->count) {
        call_target(self, arguments, result);
        return;
    }
    const around_advice *next = &self->advice[position];
    weft_around call = {self, arguments, result, position, false};
    bool has_status = self->at->result == WEFT_C_STATUS;
    if (has_status)
        result->status = unset;
    plugin_enter_around(next->owner, self->at->name);
    next->call(next->owner->self, &call);
    plugin_leave();
    if (has_status && result->status == unset) /* Or a write that never happened would pass for a success. */
        result->status = weft_fail(*error_of(self, arguments), WEFT_FAILED,
                                   "the around advice of %s neither proceeded nor set a result at %s",
                                   next->owner->name, self->at->name);
}

static weft_status run_for_status(wrapping *self, void **arguments) {
    weft_error *error = *error_of(self, arguments), spare;
    spare_error_clear(&spare);
    *error_of(self, arguments) = &spare;
    outcome result;
    run_from(self, 0, arguments, &result);
    *error_of(self, arguments) = error;
    return spare_error_relay(&spare, result.status, self->at->name, error);
}

static void enter_closure(ffi_cif *signature, void *returned, void **arguments, void *context) {
    wrapping *self = context;
    if (self->at->result == WEFT_C_STATUS) {
        *(ffi_arg *)returned = run_for_status(self, arguments);
        return;
    }
    outcome result = {.number = 0};
    run_from(self, 0, arguments, &result);
    if (self->at->result != WEFT_C_VOID)
        memcpy(returned, &result, signature->rtype->size);
}

static any_function make_closure(wrapping *self, weft_arena *arena) {
    const weft_join_point *at = self->at;
    ffi_type **parameters = WEFT_ARENA_NEW(arena, ffi_type *, at->parameter_count);
    for (size_t i = 0; i < at->parameter_count; i++)
        parameters[i] = ffi_types[at->parameters[i].type];
    void *code;
    self->closure = weft_allocated(ffi_closure_alloc(sizeof(ffi_closure), &code));
    if (ffi_prep_cif(&self->signature, FFI_DEFAULT_ABI, (unsigned)at->parameter_count, ffi_types[at->result],
                     parameters) != FFI_OK ||
        ffi_prep_closure_loc(self->closure, &self->signature, enter_closure, self, code) != FFI_OK)
        abort(); /* Only a malformed table of join points gets here. */
    return (any_function)code;
}

any_function around_wrap(generation *woven, size_t join_point_index, any_function target,
                         const weft_plugin *owner) {
    wrapping *self = WEFT_ARENA_NEW(&woven->arena, wrapping, 1);
    *self = (wrapping){woven->wrappings, &the_host.join_points[join_point_index].signature, target, owner};
    for (size_t i = 0; i < woven->member_count; i++) {
        const weft_plugin *member = woven->members[i];
        for (size_t j = 0; member->state == INSTANCE_RUNNING && j < member->around_count; j++)
            if (member->arounds[j].join_point_index == join_point_index)
                WEFT_ARENA_PUSH(&woven->arena, self->advice, self->count, member->arounds[j]);
    }
    if (!self->count)
        return target;
    woven->wrappings = self;
    return make_closure(self, &woven->arena);
}

void around_free(generation *woven) {
    for (wrapping *each = woven->wrappings; each; each = each->next)
        ffi_closure_free(each->closure);
}

static bool already_advises(const weft_plugin *plugin, const around_advice *wanted) {
    for (size_t i = 0; i < plugin->around_count; i++)
        if (plugin->arounds[i].call == wanted->call &&
            plugin->arounds[i].join_point_index == wanted->join_point_index)
            return true;
    return false;
}

/* `node` is NULL for the plugin's own pattern. */
static void advise_glob(weft_plugin *plugin, const weft_node *node, const char *glob,
                        void (*call)(void *self, weft_around *call)) {
    suggestion near = suggestion_for(glob);
    bool matched = false;
    for (size_t i = 0; i < the_host.join_point_count; i++) {
        const char *name = the_host.join_points[i].signature.name;
        around_advice added = {call, plugin, i};
        suggestion_offer(&near, name);
        if (fnmatch(glob, name, 0) != 0)
            continue;
        matched = true;
        if (!already_advises(plugin, &added)) /* Patterns may overlap. */
            WEFT_ARENA_PUSH(&plugin->arena, plugin->arounds, plugin->around_count, added);
    }
    if (!matched)
        config_api.mistake(node, "no join point matches \"%s\"%s: weft status lists them", glob,
                           suggestion_hint(&near));
}

static void advise(weft_plugin *plugin, const weft_node *globs, const char *fallback,
                   void (*call)(void *self, weft_around *call)) {
    if (!instance_accepts(plugin, call && fallback, "adding around advice", "a pattern and a function"))
        return;
    if (config_api.kind(globs) != WEFT_SEQUENCE) {
        advise_glob(plugin, globs, config_api.text(globs, fallback), call);
        return;
    }
    if (!config_api.count(globs, WEFT_SEQUENCE))
        config_api.mistake(globs, "this list is empty: leave it out to mean \"%s\", or set enabled: false",
                           fallback);
    const weft_node *item;
    for (size_t i = 0; (item = config_api.item(globs, i)); i++)
        advise_glob(plugin, item, config_api.text(item, config_api.kind(item) == WEFT_ABSENT ? "" : fallback),
                    call);
}

static const weft_join_point *join_point_of(const weft_around *call) {
    return call->wrapping->at;
}

static const char *target_of(const weft_around *call) {
    return call->wrapping->owner ? call->wrapping->owner->name : "host";
}

static void *argument_of(weft_around *call, size_t index) {
    return index < call->wrapping->at->parameter_count ? call->arguments[index] : NULL;
}

static void *result_of(weft_around *call) {
    return call->result;
}

static bool proceed(weft_around *call) {
    if (call->proceeded && !call->wrapping->at->idempotent)
        return false;
    call->proceeded = true;
    run_from(call->wrapping, call->position + 1, call->arguments, call->result);
    return true;
}

const struct weft_around_api around_api = {
    .size = sizeof around_api,
    .advise = advise,
    .join_point = join_point_of,
    .target = target_of,
    .argument = argument_of,
    .result = result_of,
    .proceed = proceed,
};
