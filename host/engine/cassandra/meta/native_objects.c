#include "host/engine/cassandra/meta/native_objects.h"

#include "host/engine/cassandra/leader/metadata.h"
#include "host/model/catalog.h"

#include <pthread.h>
#include <strings.h>

static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
static weft_buf known, functions; /* Of native_object. A function has only its names. */

static const char *option_of(const native_schema *snapshot, size_t index, const char *name) {
    weft_reader reader = {native_value(&snapshot->indexes, index, "options")};
    for (int64_t left = weft_read_int(&reader, 4); left > 0 && !reader.failed; left--) {
        weft_bytes key = weft_read_value(&reader), value = weft_read_value(&reader);
        if (weft_bytes_equal(key, weft_bytes_str(name)))
            return weft_arena_printf(snapshot->arena, "%.*s", WEFT_FMT(value));
    }
    return "";
}

/* A target is a name as CQL writes it, perhaps inside keys() or its like. */
static const char *column_of(const char *target) {
    const char *inside = *target == '"' ? NULL : strchr(target, '(');
    const char *at = inside ? inside + 1 : target, *end = strchr(target, 0) - (inside != NULL);
    bool quoted = *at == '"';
    weft_buf name = {0};
    for (at += quoted, end -= quoted; at < end; at += 1 + (*at == '"'))
        weft_buf_add(&name, weft_bytes_of(at, 1));
    const char *sealed = name_seal(weft_buf_str(&name));
    weft_buf_free(&name);
    return sealed;
}

static bool has_own_rules(const native_schema *snapshot, size_t index) {
    const char *class_name = option_of(snapshot, index, "class_name");
    if (*class_name && !index_class_is_sai(class_name))
        return true;
    return strcasecmp(option_of(snapshot, index, "case_sensitive"), "false") == 0 ||
           strcasecmp(option_of(snapshot, index, "normalize"), "true") == 0 ||
           strcasecmp(option_of(snapshot, index, "ascii"), "true") == 0;
}

static native_object named_by(const native_schema *snapshot, const native_rows *rows, size_t index,
                              const char *name, const char *table) {
    return (native_object){name_seal(native_text(snapshot, rows, index, "keyspace_name")),
                           name_seal(native_text(snapshot, rows, index, name)),
                           name_seal(native_text(snapshot, rows, index, table))};
}

static void add_functions(const native_schema *snapshot, const native_rows *rows, const char *name,
                          weft_buf *out) {
    for (size_t i = 0; i < rows->count; i++) {
        native_object function = named_by(snapshot, rows, i, name, name);
        weft_buf_add(out, weft_bytes_of(&function, sizeof function));
    }
}

void native_objects_follow(const native_schema *snapshot) {
    weft_buf found = {0}, found_functions = {0};
    if (snapshot) {
        add_functions(snapshot, &snapshot->functions, "function_name", &found_functions);
        add_functions(snapshot, &snapshot->aggregates, "aggregate_name", &found_functions);
    }
    for (size_t i = 0; snapshot && i < snapshot->views.count; i++) {
        native_object view = named_by(snapshot, &snapshot->views, i, "view_name", "base_table_name");
        weft_buf_add(&found, weft_bytes_of(&view, sizeof view));
    }
    for (size_t i = 0; snapshot && i < snapshot->indexes.count; i++) {
        native_object index = named_by(snapshot, &snapshot->indexes, i, "index_name", "table_name");
        index.column = column_of(option_of(snapshot, i, "target"));
        index.has_own_rules = has_own_rules(snapshot, i);
        index.is_sai = index_class_is_sai(option_of(snapshot, i, "class_name"));
        weft_buf_add(&found, weft_bytes_of(&index, sizeof index));
    }
    pthread_rwlock_wrlock(&lock);
    weft_buf_free(&known);
    weft_buf_free(&functions);
    known = found;
    functions = found_functions;
    pthread_rwlock_unlock(&lock);
}

size_t native_objects_list(const char *keyspace_name, native_object **objects, weft_arena *arena) {
    size_t count = 0;
    pthread_rwlock_rdlock(&lock);
    const native_object *all = (const native_object *)known.data;
    for (size_t i = 0; i < known.len / sizeof *all; i++)
        if (strcmp(all[i].keyspace, keyspace_name) == 0)
            WEFT_ARENA_PUSH(arena, *objects, count, all[i]);
    pthread_rwlock_unlock(&lock);
    return count;
}

bool native_has_function(const char *keyspace_name, const char *name) {
    bool found = false;
    pthread_rwlock_rdlock(&lock);
    const native_object *all = (const native_object *)functions.data;
    for (size_t i = 0; !found && i < functions.len / sizeof *all; i++)
        found = strcmp(all[i].name, name) == 0 && strcmp(all[i].keyspace, keyspace_name) == 0;
    pthread_rwlock_unlock(&lock);
    return found;
}

/* It goes by the form of the name, since another host may only just have made the derived table. */
bool native_is_hidden(const char *keyspace_name, const char *name) {
    static const char prefix[] = "weft_";
    enum { DIGITS = 16 };
    if (strcmp(keyspace_name, metadata_table()->keyspace) == 0)
        return true;
    if (!name || strncmp(name, prefix, strlen(prefix)) != 0)
        return false;
    const char *digits = name + strlen(prefix);
    return strspn(digits, "0123456789abcdef") == DIGITS && !digits[DIGITS] &&
           !catalog_table(keyspace_name, name);
}
