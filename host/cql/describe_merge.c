#include "host/cql/describe_merge.h"

#include "host/cql/syntax/lexer.h"
#include "host/model/catalog.h"
#include "host/store/cluster_query.h"

#include <strings.h>

enum { KEYSPACE, KIND, NAME };

static const char *name_at(const weft_bytes *row, size_t column, weft_arena *arena) {
    weft_bytes shown = row[column];
    bool quoted = shown.len > 1 && shown.data[0] == '"';
    return quoted ? (const char *)lexeme_value(lexeme_first(shown), arena).data
                  : weft_arena_printf(arena, "%.*s", WEFT_FMT(shown));
}

static bool is_a(const weft_bytes *row, const char *kind) {
    return weft_bytes_equal(row[KIND], weft_bytes_str(kind));
}

/* Of a row that describes the catalog. */
static bool is_wefts(const weft_bytes *row, weft_arena *arena) {
    const char *space = name_at(row, KEYSPACE, arena);
    const weft_table *table = is_a(row, "table") ? catalog_table(space, name_at(row, NAME, arena)) : NULL;
    return is_a(row, "index") || strcmp(space, "weft") == 0 || (table && table->owner);
}

static int compare_names(const weft_bytes *a, const weft_bytes *b, bool with_names, weft_arena *arena) {
    int order = strcmp(name_at(a, KEYSPACE, arena), name_at(b, KEYSPACE, arena));
    return order || !with_names ? order : strcasecmp(name_at(a, NAME, arena), name_at(b, NAME, arena));
}

/* After the table and the indexes that it has so far; or SIZE_MAX if the cluster no longer has the table. */
static size_t place_of_index(const described *rows, const weft_bytes *table) {
    size_t at = 0;
    while (at < rows->count && !(is_a(rows->values + at, "table") &&
                                 weft_bytes_equal(rows->values[at + KEYSPACE], table[KEYSPACE]) &&
                                 weft_bytes_equal(rows->values[at + NAME], table[NAME])))
        at += rows->width;
    if (at == rows->count)
        return SIZE_MAX;
    do
        at += rows->width;
    while (at < rows->count && is_a(rows->values + at, "index"));
    return at;
}

/* A listing is in order of name, and statements in order of keyspace. */
static size_t place_in_order(const described *rows, const weft_bytes *row) {
    weft_arena scratch = {0};
    size_t at = 0;
    while (at < rows->count && compare_names(rows->values + at, row, rows->width == NAME + 1, &scratch) <= 0)
        at += rows->width;
    weft_arena_free(&scratch);
    return at;
}

static void insert(described *rows, size_t at, const weft_bytes *row) {
    memmove(rows->values + at + rows->width, rows->values + at, (rows->count - at) * sizeof *row);
    memcpy(rows->values + at, row, rows->width * sizeof *row);
    rows->count += rows->width;
}

static void add_wefts(described *merged, const described *own, weft_arena *arena) {
    const weft_bytes *table = own->values;
    for (size_t i = 0; i < own->count; i += own->width) {
        const weft_bytes *row = own->values + i;
        table = is_a(row, "table") ? row : table;
        if (!is_wefts(row, arena))
            continue;
        size_t at = is_a(row, "index") ? place_of_index(merged, table) : place_in_order(merged, row);
        if (at != SIZE_MAX)
            insert(merged, at, row);
    }
}

weft_status describe_merge(request *self, weft_bytes text, weft_status own_status, described *rows,
                           weft_error *error) {
    weft_arena *arena = &self->arena;
    bool all_wefts = own_status == WEFT_OK && rows->count;
    for (size_t i = 0; all_wefts && i < rows->count; i += rows->width)
        all_wefts = is_wefts(rows->values + i, arena);
    if (all_wefts)
        return WEFT_OK;

    client_reply reply;
    weft_error theirs;
    if (store_ask_cluster((client_statement){text}, self->client.keyspace, &reply, arena, &theirs) !=
        WEFT_OK) {
        *error = theirs;
        return error->status;
    }
    if (reply.column_count != rows->width)
        return weft_fail(error, WEFT_FAILED, "Cassandra's answer to DESCRIBE is not as expected");
    described merged = {WEFT_ARENA_NEW(arena, weft_bytes, reply.row_count * rows->width + rows->count), 0,
                        rows->width};
    for (size_t i = 0; i < reply.row_count; i++) {
        const weft_bytes *row = reply.values + i * rows->width;
        if (!store_hides(name_at(row, KEYSPACE, arena),
                         is_a(row, "table") ? name_at(row, NAME, arena) : NULL))
            insert(&merged, merged.count, row);
    }
    if (reply.row_count && !merged.count && own_status != WEFT_OK)
        return own_status;
    if (own_status == WEFT_OK)
        add_wefts(&merged, rows, arena);
    *rows = merged;
    return WEFT_OK;
}
