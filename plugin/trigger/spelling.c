/* CQL tells partitions apart by the bytes of their keys, and SQL by their values: the decimals 1.0 and 1.00
 * are two keys there and one here. Where a key's type allows that, a table beside the mirror holds each
 * row's spelling, a hash of its partition key's bytes. The row belongs to the spelling that came first, and
 * another can neither replace nor delete it. A copy finds the spellings afresh. */
#include "mirror.h"

static bool has_one_spelling(const weft_type *type) {
    static const weft_kind kinds[] = {WEFT_ASCII,    WEFT_TEXT,      WEFT_BLOB,   WEFT_TINYINT,
                                      WEFT_SMALLINT, WEFT_INT,       WEFT_BIGINT, WEFT_UUID,
                                      WEFT_TIMEUUID, WEFT_TIMESTAMP, WEFT_DATE,   WEFT_TIME};
    for (size_t i = 0; i < WEFT_COUNT(kinds); i++)
        if (weft->type->kind(type) == kinds[i])
            return true;
    return false;
}

weft_status spelling_prepare(mirror *self, const weft_shape *of, weft_error *error) {
    self->spelled = false;
    for (size_t i = 0; i < of->partition_key_count; i++)
        self->spelled |= !has_one_spelling(of->types[i]);
    if (!self->spelled)
        return WEFT_OK;
    return sql_do(self, error,
                  "CREATE TABLE IF NOT EXISTS %s (%s, spelling bigint NOT NULL, PRIMARY KEY (%s))",
                  self->spellings_table, sql_each(self, &self->layout, 0, of->key_count, "c# %", ", "),
                  sql_each(self, &self->layout, 0, of->key_count, "c#", ", "));
}

const char *spelling_condition(mirror *self, const weft_shape *of, weft_sql_statement *rows,
                               const char *key) {
    int64_t *spellings = WEFT_ARENA_NEW(&self->scratch, int64_t, rows->row_count);
    for (size_t i = 0; i < rows->row_count; i++)
        for (size_t j = 0; j < of->partition_key_count; j++)
            spellings[i] = (int64_t)weft_bytes_hash(rows->rows[i][j], (uint64_t)spellings[i]);
    *rows = sql_numbered(self, rows, rows->width, spellings);
    const char *equal = weft_arena_printf(&self->scratch, "known.c# = %s", key);
    return weft_arena_printf(
        &self->scratch, " AND NOT EXISTS (SELECT 1 FROM %s AS known WHERE %s AND spelling <> given.c%zu)",
        self->spellings_table, sql_each(self, &self->layout, 0, of->key_count, equal, " AND "), rows->width);
}

weft_status spelling_claim(mirror *self, const weft_shape *of, const weft_sql_statement *rows,
                           weft_error *error) {
    weft_sql_statement keys = *rows;
    keys.width = of->key_count;
    const char *is_own = spelling_condition(self, of, &keys, "given.c#");
    WEFT_TRY(sql_run(self,
                     weft_arena_printf(&self->scratch, "INSERT INTO %s SELECT * FROM", self->spellings_table),
                     "WHERE true ON CONFLICT DO NOTHING", &keys, error));
    WEFT_TRY(sql_run(self, "SELECT 1 FROM", weft_arena_printf(&self->scratch, "WHERE true%s", is_own), &keys,
                     error));
    if (keys.result_count < keys.row_count)
        return weft_fail(
            error, WEFT_INVALID,
            "another row has this key, written another way, as 1.0 is 1.00; SQL can hold only one of them");
    return WEFT_OK;
}

weft_status spelling_release(mirror *self, weft_sql_statement *keys, weft_error *error) {
    return sql_run(self,
                   weft_arena_printf(&self->scratch, "DELETE FROM %s WHERE (%s, spelling) IN (SELECT * FROM",
                                     self->spellings_table,
                                     sql_each(self, &self->layout, 0, self->layout.key_count, "c#", ", ")),
                   ")", keys, error);
}
