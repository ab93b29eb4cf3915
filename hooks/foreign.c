/* The YAML's `functions`: plain C functions from any library, called through libffi. Each is an
 * instance like a plugin's, so it is kept, replaced and unloaded by the same rules. */
#include "hooks/woven.h"

#include <dlfcn.h>
#include <ffi.h>

enum { MOST_ARGUMENTS = 16, FIRST_TEXT_BYTES = 256, MOST_TEXT_BYTES = 1024 * 1024 };

static const char *const type_names[] = {"text",   "boolean",   "tinyint", "smallint", "int",
                                         "bigint", "timestamp", "float",   "double",   NULL};

static const struct foreign_type {
    weft_kind kind;
    ffi_type *type;
} types[] = {
    {WEFT_TEXT, &ffi_type_pointer},     {WEFT_BOOLEAN, &ffi_type_uint8}, {WEFT_TINYINT, &ffi_type_sint8},
    {WEFT_SMALLINT, &ffi_type_sint16},  {WEFT_INT, &ffi_type_sint32},    {WEFT_BIGINT, &ffi_type_sint64},
    {WEFT_TIMESTAMP, &ffi_type_sint64}, {WEFT_FLOAT, &ffi_type_float},   {WEFT_DOUBLE, &ffi_type_double},
};

typedef struct foreign {
    weft_function function;
    any_function code;
    ffi_cif signature;
    weft_kind kinds[MOST_ARGUMENTS];
    ffi_type *parameters[MOST_ARGUMENTS + 2]; /* A text result takes two more. */
} foreign;

/* A value as C holds it. A float or a double has the bits of the integer of its width. */
typedef union c_value {
    int8_t bits8;
    int16_t bits16;
    int32_t bits32;
    int64_t bits64;
    const char *text;
    size_t size;
    ffi_sarg widened; /* libffi passes a narrow integer result as this. */
} c_value;

static c_value number_for_c(weft_bytes value, weft_kind kind) {
    int64_t bits = kind == WEFT_BOOLEAN ? value.data[0] != 0 : weft_bytes_int(value);
    return value.len == 1   ? (c_value){.bits8 = (int8_t)bits}
           : value.len == 2 ? (c_value){.bits16 = (int16_t)bits}
           : value.len == 4 ? (c_value){.bits32 = (int32_t)bits}
                            : (c_value){.bits64 = bits};
}

static weft_bytes call_for_number(foreign *self, void **arguments, weft_arena *arena) {
    c_value result = {.bits64 = 0};
    ffi_call(&self->signature, self->code, &result, arguments);
    size_t width = self->signature.rtype->size;
    int64_t bits = width == 8                            ? result.bits64
                   : self->function.result == WEFT_FLOAT ? result.bits32
                                                         : result.widened;
    return weft_arena_int(arena, bits, width);
}

/* Calls again with more room if the first call asks for it, as with snprintf. */
static weft_status call_for_text(foreign *self, void **arguments, weft_bytes *text, weft_arena *arena,
                                 weft_error *error) {
    const char *name = self->function.name;
    c_value *room = arguments[self->function.parameter_count], result;
    size_t size = FIRST_TEXT_BYTES;
    for (int attempt = 0; attempt < 2; attempt++, size = (size_t)result.widened + 1) {
        room[0].text = weft_arena_zeroed(arena, size);
        room[1].size = size;
        ffi_call(&self->signature, self->code, &result, arguments);
        if (result.widened < 0)
            return WEFT_OK;
        if (result.widened > MOST_TEXT_BYTES)
            return weft_fail(error, WEFT_INVALID, "%s gave more than the limit of %d bytes", name,
                             MOST_TEXT_BYTES);
        if ((size_t)result.widened >= size)
            continue;
        *text = weft_bytes_of(room[0].text, (size_t)result.widened);
        if (the_host.api->value->validate(the_host.api->type->scalar(WEFT_TEXT), *text, error) != WEFT_OK)
            return weft_fail(error, WEFT_INVALID, "%s gave text that is not UTF-8", name);
        return WEFT_OK;
    }
    return weft_fail(error, WEFT_INVALID, "%s gave two lengths for the same arguments", name);
}

static weft_status call(void *context, const weft_bytes *arguments, weft_values *results, weft_arena *arena,
                        weft_error *error) {
    foreign *self = context;
    c_value values[MOST_ARGUMENTS + 2];
    void *places[MOST_ARGUMENTS + 2];
    for (size_t i = 0; i < WEFT_COUNT(places); i++)
        places[i] = &values[i];
    for (size_t i = 0; i < self->function.parameter_count; i++) {
        weft_bytes argument = arguments[i];
        if (self->kinds[i] != WEFT_TEXT && argument.len != self->parameters[i]->size)
            return WEFT_OK; /* CQL's empty number, which C lacks, gives null. */
        if (self->kinds[i] != WEFT_TEXT)
            values[i] = number_for_c(argument, self->kinds[i]);
        else if (memchr(argument.data, 0, argument.len))
            return weft_fail(error, WEFT_INVALID, "%s is a C function, and cannot take text that holds a NUL",
                             self->function.name);
        else
            values[i].text = (const char *)weft_arena_copy(arena, argument).data;
    }
    weft_bytes result = WEFT_NULL;
    if (self->function.result == WEFT_TEXT)
        WEFT_TRY(call_for_text(self, places, &result, arena, error));
    else
        result = call_for_number(self, places, arena);
    if (result.data)
        WEFT_ARENA_PUSH(arena, results->items, results->count, result);
    return WEFT_OK;
}

static void read_signature(foreign *self, const weft_node *settings) {
    const weft_node *args = config_api.need(settings, "args");
    size_t count = config_api.count(args, WEFT_SEQUENCE);
    if (count > MOST_ARGUMENTS) {
        config_api.mistake(args, "a function can take at most %d arguments", MOST_ARGUMENTS);
        count = 0;
    }
    for (size_t i = 0; i < count; i++) {
        const weft_node *item = config_api.item(args, i);
        if (config_api.kind(item) == WEFT_ABSENT)
            config_api.mistake(item, "an argument's type is missing");
        const struct foreign_type *type = &types[config_api.choice(item, type_names, 0)];
        self->kinds[i] = type->kind;
        self->parameters[i] = type->type;
    }
    const struct foreign_type *result =
        &types[config_api.choice(config_api.need(settings, "returns"), type_names, 0)];
    self->function.parameters = self->kinds;
    self->function.parameter_count = count;
    self->function.result = result->kind;
    bool gives_text = result->kind == WEFT_TEXT;
    if (gives_text) {
        self->parameters[count++] = &ffi_type_pointer;
        self->parameters[count++] = &ffi_type_ulong;
    }
    if (ffi_prep_cif(&self->signature, FFI_DEFAULT_ABI, (unsigned)count,
                     gives_text ? &ffi_type_sint : result->type, self->parameters) != FFI_OK)
        config_api.mistake(settings, "libffi cannot call a function of this signature");
}

/* The instance is called NAME(). */
static void *configure(weft_plugin *plugin, const weft_node *settings) {
    foreign *self = WEFT_ARENA_NEW(&plugin->arena, foreign, 1);
    const char *name =
        weft_arena_printf(&plugin->arena, "%.*s", (int)strcspn(plugin->name, "("), plugin->name);
    self->function =
        (weft_function){.size = sizeof(weft_function), .name = name, .call = call, .context = self};
    read_signature(self, settings);

    const weft_node *symbol_node = config_api.get(settings, "symbol");
    const char *symbol = config_api.text(symbol_node, name);
    self->code = (any_function)dlsym(plugin->module->handle, symbol);
    if (!self->code)
        config_api.mistake(symbol_node, "%s exports no function \"%s\"", plugin->module->path, symbol);

    /* Indexes store this, so it is made only of what is the same on every run. */
    uint64_t revision = weft_bytes_hash(weft_bytes_str(symbol), plugin->module->hash + self->function.result);
    for (size_t i = 0; i < self->function.parameter_count; i++)
        revision = weft_bytes_hash(WEFT_NULL, revision + self->kinds[i]);
    self->function.revision = revision;
    if (self->code)
        function_api.add(plugin, &self->function);
    return self;
}

const weft_descriptor foreign_descriptor = {
    .size = sizeof(weft_descriptor), .flags = WEFT_PLUGIN_EVERY_HOST, .configure = configure};
