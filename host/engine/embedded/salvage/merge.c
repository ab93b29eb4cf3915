#include "host/engine/embedded/salvage/merge.h"

#include "host/engine/embedded/files/log_file.h"
#include "host/engine/embedded/schema_copy.h"

/* Sorted entries: those of a table file, or all those of the logs. */
typedef struct source {
    const stored_entry *entry;
    size_t next; /* The block, or the logs' entry. */
    table_file file;
    table_block block;
    size_t age; /* Its place among the sources. Of two equal sequence numbers, the later source's wins. */
} source;

typedef struct entry_list {
    stored_entry *items;
    size_t count;
} entry_list;

struct merge {
    weft_arena arena;
    entry_list logged;
    source **heap; /* The source with the first entry is on top. */
    size_t source_count;

    entry_list erasures; /* By their first key. */
    size_t erasures_begun;
    stored_entry *open_erasures; /* Those that have begun and not ended. */
    size_t open_count;

    weft_buf key, value;
};

static int compare_keys(weft_bytes a, weft_bytes b) {
    int order = key_is_tagged(b) - key_is_tagged(a);
    return order ? order : weft_bytes_compare(a, b);
}

/* Of one key, the latest first. */
static int compare_entries(const void *first, const void *second) {
    const stored_entry *a = first, *b = second;
    int order = compare_keys(a->key, b->key);
    return order ? order : (a->sequence < b->sequence) - (a->sequence > b->sequence);
}

static void keep(merge *self, stored_entry entry) {
    entry_list *list = entry.kind == ENTRY_ERASE ? &self->erasures : &self->logged;
    entry.key = weft_arena_copy(&self->arena, entry.key);
    entry.value = weft_arena_copy(&self->arena, entry.value);
    WEFT_ARENA_PUSH(&self->arena, list->items, list->count, entry);
}

static void add_log(merge *self, survey *found, uint64_t number) {
    log_file file;
    (void)log_file_open(survey_log_path(found, number), &file); /* The survey has said if it cannot. */
    while (log_file_next(&file)) {
        if (file.kind != STRETCH_RECORD)
            continue;
        logged_commit commit = logged_commit_of(file.record);
        stored_entry entry;
        for (uint64_t where; logged_commit_next(&commit, &entry, &where);)
            if (where < FAMILY_COUNT && number >= found->manifest.first_log[where])
                keep(self, entry);
    }
    log_file_close(&file);
}

/* A range counts only within its file's bounds: beyond them, later rows may have lost their numbers. */
static void add_erasures(merge *self, source *table, const listed_table *listed) {
    if (!table->file.erasures.size || !table_block_load(&table->block, &table->file, table->file.erasures))
        return;
    while (table_block_next(&table->block)) {
        stored_entry range = table->block.entry;
        if (listed && weft_bytes_compare(range.key, listed->first) < 0)
            range.key = listed->first;
        if (listed && weft_bytes_compare(range.value, listed->end) > 0)
            range.value = listed->end;
        keep(self, range);
    }
}

static bool advance(merge *self, source *each) {
    if (!each->file.path) {
        each->entry = each->next < self->logged.count ? &self->logged.items[each->next++] : NULL;
        return each->entry;
    }
    each->entry = &each->block.entry;
    while (!table_block_next(&each->block)) {
        if (each->next == each->file.block_count)
            return false;
        (void)table_block_load(&each->block, &each->file, each->file.blocks[each->next++]);
    }
    return true;
}

static bool comes_before(const source *a, const source *b) {
    int order = compare_entries(a->entry, b->entry);
    return order ? order < 0 : a->age > b->age;
}

static void sift_down(merge *self, size_t at) {
    source **heap = self->heap;
    for (size_t child; (child = 2 * at + 1) < self->source_count; at = child) {
        child += child + 1 < self->source_count && comes_before(heap[child + 1], heap[child]);
        if (!comes_before(heap[child], heap[at]))
            break;
        source *parent = heap[at];
        heap[at] = heap[child];
        heap[child] = parent;
    }
}

static void add_source(merge *self, source *added) {
    added->age = self->source_count;
    if (advance(self, added))
        WEFT_ARENA_PUSH(&self->arena, self->heap, self->source_count, added);
    else
        table_block_free(&added->block);
}

static void sort(entry_list *list) {
    if (list->count)
        qsort(list->items, list->count, sizeof *list->items, compare_entries);
}

merge *merge_begin(survey *found, weft_bytes schema_copy) {
    merge *self = WEFT_NEW(merge, 1);
    for (size_t i = 0; i < found->table_count; i++) {
        source *table = WEFT_ARENA_NEW(&self->arena, source, 1);
        table->file = (table_file){survey_table_path(found, found->tables[i]), -1};
        if (!table_file_index(&table->file, &self->arena))
            table_file_search(&table->file, &self->arena);
        add_erasures(self, table, manifest_table(&found->manifest, found->tables[i]));
        add_source(self, table);
    }
    for (size_t i = 0; i < found->log_count; i++)
        add_log(self, found, found->logs[i]);
    stored_entry entry;
    for (weft_reader copy = {schema_copy}; schema_copy_next(&copy, &entry);)
        keep(self, entry);
    sort(&self->logged);
    sort(&self->erasures);
    add_source(self, WEFT_ARENA_NEW(&self->arena, source, 1));

    for (size_t i = self->source_count; i-- > 0;)
        sift_down(self, i);
    self->open_erasures = WEFT_ARENA_NEW(&self->arena, stored_entry, self->erasures.count);
    return self;
}

/* Entries are asked about in order. */
static bool is_erased(merge *self, const stored_entry *entry) {
    const entry_list *all = &self->erasures;
    while (self->erasures_begun < all->count &&
           compare_keys(all->items[self->erasures_begun].key, entry->key) <= 0)
        self->open_erasures[self->open_count++] = all->items[self->erasures_begun++];
    bool erased = false;
    for (size_t i = 0; i < self->open_count;) {
        if (compare_keys(self->open_erasures[i].value, entry->key) <= 0)
            self->open_erasures[i] = self->open_erasures[--self->open_count];
        else
            erased |= self->open_erasures[i++].sequence > entry->sequence;
    }
    return erased;
}

bool merge_next(merge *self, weft_bytes *key, weft_bytes *value) {
    for (bool found = false; !found;) {
        if (!self->source_count)
            return false;
        source *top = *self->heap;
        if (!weft_bytes_equal(top->entry->key, weft_buf_bytes(&self->key))) {
            self->key.len = self->value.len = 0;
            weft_buf_add(&self->key, top->entry->key);
            weft_buf_add(&self->value, top->entry->value);
            found = top->entry->kind == ENTRY_PUT && !is_erased(self, top->entry);
        }
        if (!advance(self, top)) {
            table_block_free(&top->block);
            *self->heap = self->heap[--self->source_count];
        }
        sift_down(self, 0);
    }
    *key = weft_buf_bytes(&self->key);
    *value = weft_buf_bytes(&self->value);
    return true;
}

void merge_end(merge *self) {
    for (size_t i = 0; i < self->source_count; i++)
        table_block_free(&self->heap[i]->block);
    weft_buf_free(&self->key);
    weft_buf_free(&self->value);
    weft_arena_free(&self->arena);
    free(self);
}
