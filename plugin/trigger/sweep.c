/* Finding the rows of a mirror that a pass over its table did not meet. The keys that it does meet are
 * noted in a table of the same database. */
#include "mirror.h"

weft_status sweep_begin(mirror *self, const char *keys, weft_error *error) {
    size_t count = self->layout.key_count;
    WEFT_TRY(sql_do(self, error, "DROP TABLE IF EXISTS %s", keys));
    return sql_do(self, error, "CREATE TABLE %s (%s, PRIMARY KEY (%s))", keys,
                  sql_each(self, &self->layout, 0, count, "c# %", ", "),
                  sql_each(self, &self->layout, 0, count, "c#", ", "));
}

weft_status sweep_note(mirror *self, const char *keys, weft_sql_statement rows, weft_error *error) {
    rows.width = self->layout.key_count;
    return sql_run(self, weft_arena_printf(&self->scratch, "INSERT INTO %s SELECT * FROM", keys),
                   "WHERE true ON CONFLICT DO NOTHING", &rows, error);
}

weft_status sweep_note_each(mirror *self, const char *keys, const weft_shape *of,
                            const weft_bytes *const *rows, size_t count, weft_error *error) {
    weft_sql_statement held = {.types = of->types};
    for (size_t i = 0; i < count; i++)
        if (rows[i][of->key_count - 1].data &&
            mirror_holds(self, of, rows[i], of->key_count, error) == WEFT_OK)
            sql_add_row(self, &held, rows[i]);
    if (!held.row_count)
        return WEFT_OK;
    WEFT_TRY(sql_do(self, error, "%s", self->sql->begin));
    weft_status status = sql_end(self, sweep_note(self, keys, held, error), error);
    if (status != WEFT_INVALID)
        return status;
    if (count == 1)
        return WEFT_OK;
    WEFT_TRY(sweep_note_each(self, keys, of, rows, count / 2, error));
    return sweep_note_each(self, keys, of, rows + count / 2, count - count / 2, error);
}

const char *sweep_unmet(mirror *self, const char *keys) {
    return weft_arena_printf(
        &self->scratch, "FROM %s AS mirror WHERE NOT EXISTS (SELECT 1 FROM %s AS met WHERE %s)",
        self->quoted_table, keys,
        sql_each(self, &self->layout, 0, self->layout.key_count, "met.c# = mirror.@", " AND "));
}
