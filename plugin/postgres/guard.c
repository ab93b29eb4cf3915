/* A mirror's guard: two SQL triggers that note when something else writes its rows. They name no column,
 * so they stand in the way of no ALTER. Their argument is the table's OID, which a restored copy of the
 * table and its triggers does not have. */
#include "database.h"

/* It runs as the sink's user, so that those who write the mirror need no rights to Weft's tables. */
static const char function_body[] =
    "RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$ "
    "DECLARE edited text := relname FROM pg_class WHERE oid = coalesce(pg_partition_root(TG_RELID), "
    "TG_RELID); "
    "BEGIN "
    "IF to_regclass('weft_mirror_edits') IS NULL OR to_regclass('weft_mirror_columns') IS NULL THEN RETURN "
    "NULL; END IF; "
    "IF TG_OP = 'UPDATE' THEN "
    "PERFORM FROM weft_mirror_columns, to_jsonb(OLD) AS was, to_jsonb(NEW) AS has "
    "WHERE mirror = edited AND (was -> name)::text <> (has -> name)::text LIMIT 1; "
    "IF NOT FOUND THEN RETURN NULL; END IF; "
    "END IF; "
    "INSERT INTO weft_mirror_edits SELECT edited, txid_current(), 0 "
    "WHERE (SELECT count(*) FROM weft_mirror_edits WHERE mirror = edited AND examined = 0) < 100 ON CONFLICT "
    "DO NOTHING; "
    "RETURN NULL; "
    "END $$";

static const struct {
    const char *name, *events, *each;
} triggers[] = {
    {"weft_guard", "INSERT OR UPDATE OR DELETE", "ROW"},
    {"weft_guard_truncate", "TRUNCATE", "STATEMENT"},
};

#define IS_OWNER "pg_has_role(relowner, 'USAGE')"

/* Only the table's owner can drop a trigger, or have it fire for a replica's writes too. Others can replace
 * one, from PostgreSQL 14. */
static weft_status add(database *self, const char *table, weft_arena *arena, weft_error *error) {
    enum { OID, OWNED };
    weft_sql_statement found = {
        .text = weft_arena_printf(arena, "SELECT oid, " IS_OWNER " FROM pg_class WHERE oid = %s",
                                  database_table_id(table, arena)),
        .arena = arena};
    WEFT_TRY(database_run(self, &found, error));
    const char *quoted = weft_sql_quoted(table, arena);
    if (!found.result_count)
        return weft_fail(error, WEFT_FAILED, "the mirror %s has been dropped", quoted);
    bool is_owner = *found.results[OWNED] == 't';
    const char *function =
        weft_arena_printf(arena, "weft_guard_%016" PRIx64, weft_bytes_hash(weft_bytes_str(table), 0));
    weft_buf sql = {0};
    weft_buf_printf(&sql, "CREATE OR REPLACE FUNCTION %s() %s; REVOKE ALL ON FUNCTION %s FROM PUBLIC;",
                    function, function_body, function);
    for (size_t i = 0; i < WEFT_COUNT(triggers); i++) {
        if (is_owner)
            weft_buf_printf(&sql, "DROP TRIGGER IF EXISTS %s ON %s;", triggers[i].name, quoted);
        weft_buf_printf(&sql,
                        "CREATE %s TRIGGER %s AFTER %s ON %s FOR EACH %s "
                        "WHEN (current_setting('" WRITING_SETTING "', true) IS DISTINCT FROM 'on') "
                        "EXECUTE FUNCTION %s('%s');",
                        is_owner ? "" : "OR REPLACE", triggers[i].name, triggers[i].events, quoted,
                        triggers[i].each, function, found.results[OID]);
        if (is_owner)
            weft_buf_printf(&sql, "ALTER TABLE %s ENABLE ALWAYS TRIGGER %s;", quoted, triggers[i].name);
    }
    weft_status status = database_execute(self, weft_buf_str(&sql), arena, error);
    weft_buf_free(&sql);
    return status;
}

weft_status guard_add(void *self, const char *table, const char *mirror, const char *const *columns,
                      size_t count, weft_error *error) {
    weft_arena arena = {0};
    weft_status status = add(self, table, &arena, error);
    weft_arena_free(&arena);
    return status;
}

weft_status guard_find(void *self, const char *table, weft_sql_guard *found, weft_error *error) {
    weft_arena arena = {0};
    weft_sql_statement state = {
        .text = weft_arena_printf(&arena,
                                  "SELECT CASE WHEN NOT (" IS_OWNER " OR has_table_privilege(oid, 'TRIGGER') "
                                  "AND current_setting('server_version_num')::int >= 140000) THEN %d "
                                  "WHEN (SELECT count(*) FROM pg_trigger "
                                  "WHERE tgrelid = mirror.oid AND tgname IN ('%s', '%s') "
                                  "AND (tgenabled = 'A' OR tgenabled = 'O' AND NOT " IS_OWNER ") "
                                  "AND tgargs = convert_to(mirror.oid::text, 'UTF8') || decode('00', 'hex')) "
                                  "= 2 THEN %d ELSE %d END "
                                  "FROM pg_class AS mirror WHERE oid = %s",
                                  WEFT_GUARD_FORBIDDEN, triggers[0].name, triggers[1].name, WEFT_GUARD_INTACT,
                                  WEFT_GUARD_ABSENT, database_table_id(table, &arena)),
        .arena = &arena};
    weft_status status = database_run(self, &state, error);
    *found = state.result_count ? (weft_sql_guard)strtol(state.results[0], NULL, 10) : WEFT_GUARD_ABSENT;
    weft_arena_free(&arena);
    return status;
}
