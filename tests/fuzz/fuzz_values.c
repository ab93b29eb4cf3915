/* Values as wire bytes, sortable bytes, text and JSON. The first byte chooses a column of f.t, for its
 * type. Whatever is accepted must be valid, and must come back from its stored form. */
#include "tests/fuzz/sandbox.h"

#include "host/model/catalog.h"
#include "host/model/sortable.h"
#include "host/model/value.h"
#include "host/model/value_json.h"
#include "host/model/value_text.h"

static void exercise(const weft_type *type, weft_bytes value, weft_arena *arena) {
    weft_error error;
    REQUIRE(value_validate_given(type, value, &error) == WEFT_OK);
    weft_buf out = {0};
    value_text(type, value, &out);
    value_literal(type, value, &out);
    value_json(type, value, &out);
    if (value.data && type_is_orderable(type)) {
        out.len = 0;
        sortable_encode(type, value, value.len % 2, &out);
        weft_reader stored = {weft_buf_bytes(&out)};
        weft_bytes back = sortable_decode(type, value.len % 2, &stored, arena);
        REQUIRE(!stored.failed && !stored.rest.len && value_compare(type, value, back) == 0);
    }
    weft_buf_free(&out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!size)
        return 0;
    sandbox_ready();
    const weft_table *table = catalog_table("f", "t");
    weft_arena arena = {0};
    const weft_type *type = type_freeze(&arena, table->columns[data[0] % table->column_count].type);
    weft_bytes input = weft_bytes_of(data + 1, size - 1), value = input;
    weft_error error;
    if (value_normalize(type, &value, &arena, &error) == WEFT_OK)
        exercise(type, value, &arena);
    if (value_from_json(type, input, &value, &arena, &error) == WEFT_OK)
        exercise(type, value, &arena);
    if (!type->count && value_from_text(type, input, &value, &arena, &error) == WEFT_OK)
        exercise(type, value, &arena);
    if (type_is_orderable(type))
        (void)sortable_decode(type, size % 2, &(weft_reader){input}, &arena);
    (void)type_decode(&(weft_reader){input}, &arena);
    weft_arena_free(&arena);
    return 0;
}
