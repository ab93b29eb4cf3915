/* The catalog: sorted lists of names, and one of ids, under one lock. */
#include "host/model/catalog.h"

#include "config/suggest.h"
#include "host/model/life.h"
#include "host/model/schema_text.h"
#include "host/model/search.h"

typedef struct entry {
    const char *keyspace, *name; /* A keyspace's `name` is "". */
    uint64_t id;                 /* In the list of ids, whose names are all "". */
    const void *definition;
    uint64_t digest[2];
} entry;

typedef struct sorted_list {
    weft_buf entries;
    uint64_t digest[2]; /* The sum of its entries', so that a change costs only its own size. */
} sorted_list;

static pthread_rwlock_t lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static sorted_list keyspace_list, type_list, table_list, id_list, refusal_list;
static _Atomic uint64_t epoch;
static _Atomic(const partitioner *) chosen_partitioner;

/* Taken before `lock`, and held while the listener runs, so that it hears of changes in order. */
static pthread_mutex_t change_lock = PTHREAD_MUTEX_INITIALIZER;
static void (*change_listener)(void *context, const weft_ddl *step);
static void *change_context;

static size_t list_count(const sorted_list *self) {
    return self->entries.len / sizeof(entry);
}

static entry *list_at(const sorted_list *self, size_t position) {
    return (entry *)self->entries.data + position;
}

static int compare_entries(const void *first, const void *second) {
    const entry *a = first, *b = second;
    if (a->id != b->id)
        return a->id < b->id ? -1 : 1;
    int order = strcmp(a->keyspace, b->keyspace);
    return order ? order : strcmp(a->name, b->name);
}

/* The position of the first entry that is not before `key`. */
static size_t list_seek(const sorted_list *self, const entry *key) {
    return lower_bound(key, self->entries.data, list_count(self), sizeof(entry), compare_entries);
}

static entry *list_find(const sorted_list *self, entry key) {
    size_t at = list_seek(self, &key);
    return at < list_count(self) && compare_entries(list_at(self, at), &key) == 0 ? list_at(self, at) : NULL;
}

static void list_remove(sorted_list *self, entry key) {
    entry *found = list_find(self, key);
    if (!found)
        return;
    self->digest[0] -= found->digest[0];
    self->digest[1] -= found->digest[1];
    self->entries.len -= sizeof(entry);
    memmove(found, found + 1, (size_t)(list_at(self, list_count(self)) - found) * sizeof(entry));
}

/* `text` is what clients can see of the definition. With none, the entry adds nothing to the digest. */
static void list_put(sorted_list *self, entry added, const weft_buf *text) {
    list_remove(self, added);
    for (size_t i = 0; text->len && i < 2; i++)
        self->digest[i] += added.digest[i] = weft_bytes_hash(weft_buf_bytes(text), i);
    size_t at = list_seek(self, &added), count = list_count(self);
    weft_buf_extend(&self->entries, sizeof(entry));
    memmove(list_at(self, at + 1), list_at(self, at), (count - at) * sizeof(entry));
    *list_at(self, at) = added;
}

/* The entries of one keyspace, or of all. Returns how many follow `*first`. */
static size_t list_range(const sorted_list *self, const char *keyspace_name, size_t *first) {
    size_t end = *first = keyspace_name ? list_seek(self, &(entry){keyspace_name, ""}) : 0;
    while (end < list_count(self) &&
           (!keyspace_name || strcmp(list_at(self, end)->keyspace, keyspace_name) == 0))
        end++;
    return end - *first;
}

static const void *look_up(const sorted_list *self, entry key) {
    pthread_rwlock_rdlock(&lock);
    const entry *found = list_find(self, key);
    const void *definition = found ? found->definition : NULL;
    pthread_rwlock_unlock(&lock);
    return definition;
}

static void *list(const sorted_list *self, const char *keyspace_name, size_t *count, weft_arena *arena) {
    pthread_rwlock_rdlock(&lock);
    size_t first;
    *count = list_range(self, keyspace_name, &first);
    const void **definitions = WEFT_ARENA_NEW(arena, const void *, *count);
    for (size_t i = 0; i < *count; i++)
        memcpy(&definitions[i], &list_at(self, first + i)->definition, sizeof *definitions);
    pthread_rwlock_unlock(&lock);
    return definitions;
}

const keyspace *catalog_keyspace(const char *name) {
    return look_up(&keyspace_list, (entry){name, ""});
}

const weft_type *catalog_type(const char *keyspace_name, const char *name) {
    return look_up(&type_list, (entry){keyspace_name, name});
}

const weft_table *catalog_table(const char *keyspace_name, const char *name) {
    return look_up(&table_list, (entry){keyspace_name, name});
}

const weft_table *catalog_table_by_id(uint64_t id) {
    return look_up(&id_list, (entry){"", "", id});
}

size_t catalog_keyspaces(const keyspace ***keyspaces, weft_arena *arena) {
    size_t count;
    *keyspaces = list(&keyspace_list, NULL, &count, arena);
    return count;
}

size_t catalog_types(const char *keyspace_name, const weft_type ***types, weft_arena *arena) {
    size_t count;
    *types = list(&type_list, keyspace_name, &count, arena);
    return count;
}

size_t catalog_tables(const char *keyspace_name, const weft_table ***tables, weft_arena *arena) {
    size_t count;
    *tables = list(&table_list, keyspace_name, &count, arena);
    return count;
}

const char *catalog_refusal(const char *keyspace_name, const char *name) {
    return look_up(&refusal_list, (entry){keyspace_name, name});
}

size_t catalog_refusals(refused_table **refused, weft_arena *arena) {
    pthread_rwlock_rdlock(&lock);
    size_t count = list_count(&refusal_list);
    *refused = WEFT_ARENA_NEW(arena, refused_table, count);
    for (size_t i = 0; i < count; i++) {
        const entry *each = list_at(&refusal_list, i);
        (*refused)[i] = (refused_table){each->keyspace, each->name, each->definition};
    }
    pthread_rwlock_unlock(&lock);
    return count;
}

void catalog_refuse(const char *keyspace_name, const char *name, const char *reason) {
    if (weft_bytes_equal(weft_bytes_str(catalog_refusal(keyspace_name, name)), weft_bytes_str(reason)))
        return;
    entry refused = {name_seal(keyspace_name), name_seal(name), 0, name_seal(reason)};
    pthread_rwlock_wrlock(&lock);
    if (reason)
        list_put(&refusal_list, refused, &(weft_buf){0});
    else
        list_remove(&refusal_list, refused);
    pthread_rwlock_unlock(&lock);
}

/* Among the names in a keyspace; with none, among the keyspaces. */
static suggestion nearest(const sorted_list *self, const char *keyspace_name, const char *wanted) {
    suggestion near = suggestion_for(wanted);
    pthread_rwlock_rdlock(&lock);
    size_t first;
    for (size_t i = 0, count = list_range(self, keyspace_name, &first); i < count; i++) {
        const entry *known = list_at(self, first + i);
        suggestion_offer(&near, keyspace_name ? known->name : known->keyspace);
    }
    pthread_rwlock_unlock(&lock);
    return near;
}

weft_status catalog_no_keyspace(const char *name, weft_error *error) {
    suggestion near = nearest(&keyspace_list, NULL, name);
    return weft_fail(error, WEFT_INVALID, "Keyspace '%s' does not exist%s", name, suggestion_hint(&near));
}

weft_status catalog_no_table(const char *keyspace_name, const char *name, weft_error *error) {
    const char *reason = catalog_refusal(keyspace_name, name);
    if (reason)
        return weft_fail(error, WEFT_INVALID, "Weft cannot serve %s.%s: %s", keyspace_name, name, reason);
    if (!catalog_keyspace(keyspace_name))
        return catalog_no_keyspace(keyspace_name, error);
    suggestion near = nearest(&table_list, keyspace_name, name);
    return weft_fail(error, WEFT_INVALID, "table %s.%s does not exist%s", keyspace_name, name,
                     suggestion_hint(&near));
}

/* How many user types deep a type goes. */
static size_t user_depth(const weft_type *type) {
    size_t deepest = 0;
    for (size_t i = 0; i < type->count; i++) {
        size_t depth = user_depth(type->parameters[i]);
        deepest = depth > deepest ? depth : deepest;
    }
    return deepest + (type->kind == WEFT_UDT);
}

static int compare_depths(const void *left, const void *right) {
    const weft_type *a = *(const weft_type *const *)left, *b = *(const weft_type *const *)right;
    size_t depth_a = user_depth(a), depth_b = user_depth(b);
    return depth_a != depth_b ? (depth_a < depth_b ? -1 : 1) : strcmp(a->name, b->name);
}

size_t catalog_types_in_order(const char *keyspace_name, const weft_type ***types, weft_arena *arena) {
    size_t count = catalog_types(keyspace_name, types, arena);
    qsort(*types, count, sizeof **types, compare_depths);
    return count;
}

static void remove_table(const weft_table *table) {
    list_remove(&table_list, (entry){table->keyspace, table->name});
    list_remove(&id_list, (entry){"", "", table->id});
}

static void drop_table(const weft_table *any_version) {
    const weft_table *present = table_present(any_version);
    if (present)
        remove_table(present);
    atomic_store(&any_version->life->present, NULL);
}

static void put_table(const weft_table *table, weft_buf *text) {
    const weft_table *earlier = table_present(table);
    if (earlier)
        remove_table(earlier);
    const entry *namesake = list_find(&table_list, (entry){table->keyspace, table->name});
    if (namesake)
        drop_table(namesake->definition);

    if (!table->source) /* Status tables follow each host's own plugins, and must not hold up agreement. */
        table_text(table, false, text);
    for (size_t i = 0; i < table->index_count; i++)
        index_text(table, &table->indexes[i].statement, text);
    list_put(&table_list, (entry){table->keyspace, table->name, 0, table}, text);
    list_put(&id_list, (entry){"", "", table->id, table}, text);
    atomic_store(&table->life->present, table);
}

static void drop_keyspace(const char *name) {
    size_t first;
    for (size_t left = list_range(&table_list, name, &first); left--;)
        drop_table(list_at(&table_list, first + left)->definition);
    for (size_t left = list_range(&type_list, name, &first); left--;)
        list_remove(&type_list, *list_at(&type_list, first + left));
    list_remove(&keyspace_list, (entry){name, ""});
}

static void apply_step(const weft_ddl *step) {
    weft_buf text = {0};
    switch (step->kind) {
    case WEFT_CREATE_KEYSPACE:
    case WEFT_ALTER_KEYSPACE:
        keyspace_text(step->keyspace, &text);
        list_put(&keyspace_list, (entry){step->keyspace->name, "", 0, step->keyspace}, &text);
        break;
    case WEFT_DROP_KEYSPACE:
        drop_keyspace(step->keyspace_name);
        break;
    case WEFT_CREATE_TYPE:
    case WEFT_ALTER_TYPE: {
        const weft_type *type = type_seal(step->type);
        user_type_text(type, &text);
        list_put(&type_list, (entry){type->keyspace, type->name, 0, type}, &text);
        break;
    }
    case WEFT_DROP_TYPE:
        list_remove(&type_list, (entry){step->type->keyspace, step->type->name});
        break;
    case WEFT_DROP_TABLE:
        drop_table(step->before);
        break;
    case WEFT_TRUNCATE:
        break;
    default:
        put_table(step->after, &text);
    }
    weft_buf_free(&text);
}

void catalog_apply(const weft_ddl *steps, size_t count) {
    pthread_mutex_lock(&change_lock);
    pthread_rwlock_wrlock(&lock);
    for (size_t i = 0; i < count; i++)
        apply_step(&steps[i]);
    atomic_fetch_add(&epoch, 1);
    pthread_rwlock_unlock(&lock);
    for (size_t i = 0; change_listener && i < count; i++)
        change_listener(change_context, &steps[i]);
    pthread_mutex_unlock(&change_lock);
}

uint64_t catalog_epoch(void) {
    return atomic_load(&epoch);
}

void catalog_version(uint8_t version[16]) {
    pthread_rwlock_rdlock(&lock);
    for (size_t i = 0; i < 2; i++) {
        uint64_t sum = keyspace_list.digest[i] + type_list.digest[i] + table_list.digest[i];
        weft_bytes_from_int(version + 8 * i, (int64_t)sum, 8);
    }
    pthread_rwlock_unlock(&lock);
    version[6] = (version[6] & 0x0f) | 0x30; /* Marked as name-based, as Cassandra's is. */
    version[8] = (version[8] & 0x3f) | 0x80;
}

void catalog_listen(void (*listener)(void *context, const weft_ddl *step), void *context) {
    pthread_mutex_lock(&change_lock);
    change_listener = listener;
    change_context = context;
    pthread_mutex_unlock(&change_lock);
}

const partitioner *catalog_partitioner(void) {
    const partitioner *chosen = atomic_load(&chosen_partitioner);
    return chosen ? chosen : partitioner_named("murmur3");
}

void catalog_set_partitioner(const partitioner *chosen) {
    atomic_store(&chosen_partitioner, chosen);
}

const weft_table *catalog_table_named(const char *text) {
    enum { ROOM = 256 };
    char space[ROOM], name[ROOM], rest = 0; /* Neither can hold a dot or a space. */
    weft_buf read = {0};
    weft_name_read(text, &read);
    int parts = sscanf(weft_buf_str(&read), " %255[^. ] . %255s %c", space, name, &rest);
    weft_buf_free(&read);
    return parts == 2 ? catalog_table(space, name) : NULL;
}
