#include "host/engine/embedded/files/manifest.h"
#include "host/model/search.h"

/* An edit is a run of fields, each after its tag. */
enum edit_tag {
    COMPARATOR = 1,
    FIRST_LOG = 2,
    NEXT_FILE = 3,
    LAST_SEQUENCE = 4,
    TABLE_REMOVED = 6,
    PREVIOUS_LOG = 9,
    FIRST_KEPT_LOG = 10,
    TABLE_ADDED = 103,
    FAMILY = 200,
    FAMILY_ADDED = 201,
    HIGHEST_FAMILY = 203,
    MAY_BE_SKIPPED = 1 << 13, /* A flag. */
};
enum table_field { FIELDS_END = 1, FIELD_FIRST_KEPT_LOG = 3 };
enum { KEY_SUFFIX = 8 };

static int compare_number(const void *table, const void *number) {
    return ((const listed_table *)table)->number < *(const uint64_t *)number ? -1 : 1;
}

static size_t position_of(const manifest *self, uint64_t number) {
    return lower_bound(&number, self->tables, self->table_count, sizeof(listed_table), compare_number);
}

const listed_table *manifest_table(const manifest *self, uint64_t number) {
    size_t at = position_of(self, number);
    return at < self->table_count && self->tables[at].number == number ? &self->tables[at] : NULL;
}

static listed_table *find_or_add(manifest *self, uint64_t number, weft_arena *arena) {
    size_t at = position_of(self, number);
    if (!manifest_table(self, number)) {
        WEFT_ARENA_PUSH(arena, self->tables, self->table_count, (listed_table){0});
        memmove(&self->tables[at + 1], &self->tables[at],
                (self->table_count - 1 - at) * sizeof *self->tables);
        self->tables[at] = (listed_table){number};
    }
    return &self->tables[at];
}

static void raise_to(uint64_t *number, uint64_t least) {
    *number = *number > least ? *number : least;
}

/* A bound is a key, a type (1) and a sequence number (7). A table that ends in an erased range has the
 * highest number there, and does not include that key. */
static weft_bytes read_bound(weft_reader *edit, bool is_end, weft_arena *arena) {
    weft_reader bound = {read_counted(edit)};
    weft_bytes key = weft_arena_copy(arena, weft_read(&bound, bound.rest.len - KEY_SUFFIX));
    bool included = read_fixed(&bound, KEY_SUFFIX) >> 8 != UINT64_MAX >> 8;
    edit->failed |= bound.failed;
    key.len += key.data && is_end && included; /* With the copy's NUL it is the next key of all. */
    return key;
}

static uint64_t add_table(manifest *self, weft_reader *edit, weft_arena *arena) {
    (void)read_varint(edit); /* Its level. */
    listed_table *table = find_or_add(self, read_varint(edit), arena);
    table->replaced = false;
    table->size = read_varint(edit);
    table->first = read_bound(edit, false, arena);
    table->end = read_bound(edit, true, arena);
    (void)read_varint(edit); /* Its lowest and highest sequence numbers. */
    raise_to(&self->last_sequence, read_varint(edit));
    for (uint64_t field; (field = read_varint(edit)) != FIELDS_END && !edit->failed;) {
        weft_reader value = {read_counted(edit)};
        if (field == FIELD_FIRST_KEPT_LOG)
            raise_to(&self->first_kept_log, read_fixed(&value, 8));
    }
    return table->number;
}

bool manifest_apply(manifest *self, weft_bytes bytes, weft_arena *arena) {
    weft_reader edit = {bytes};
    uint64_t where = 0, first_log = 0, *added = NULL;
    size_t added_count = 0;
    while (edit.rest.len && !edit.failed) {
        uint64_t tag = read_varint(&edit);
        if (tag == TABLE_ADDED) {
            uint64_t number = add_table(self, &edit, arena);
            WEFT_ARENA_PUSH(arena, added, added_count, number);
        } else if (tag == TABLE_REMOVED) {
            (void)read_varint(&edit);
            find_or_add(self, read_varint(&edit), arena)->replaced = true;
        } else if (tag == FAMILY) {
            where = read_varint(&edit);
        } else if (tag == FIRST_LOG) {
            first_log = read_varint(&edit);
        } else if (tag == FIRST_KEPT_LOG || tag == LAST_SEQUENCE) {
            raise_to(tag == LAST_SEQUENCE ? &self->last_sequence : &self->first_kept_log, read_varint(&edit));
        } else if (tag == NEXT_FILE || tag == PREVIOUS_LOG || tag == HIGHEST_FAMILY) {
            (void)read_varint(&edit);
        } else {
            edit.failed |= tag != COMPARATOR && tag != FAMILY_ADDED && !(tag & MAY_BE_SKIPPED);
            self->family_count += tag == FAMILY_ADDED;
            (void)read_counted(&edit);
        }
    }
    if (edit.failed || where >= FAMILY_COUNT)
        return false;
    raise_to(&self->first_log[where], first_log);
    for (size_t i = 0; i < added_count; i++)
        find_or_add(self, added[i], arena)->family = where;
    return true;
}

uint64_t manifest_first_log(const manifest *self) {
    uint64_t first = self->first_log[0];
    for (size_t i = 1; i < FAMILY_COUNT && i <= self->family_count; i++)
        first = self->first_log[i] < first ? self->first_log[i] : first;
    raise_to(&first, self->first_kept_log);
    return first;
}
