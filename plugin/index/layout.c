/* Compiling a definition, and choosing the names and types of its derived table's columns. */
#include "layout.h"

#include <ctype.h>

/* Whether unlike bytes can be equal values: 1.0 and 1.00, two NaNs, (1) and (1, null). */
static bool has_spellings(const weft_type *type) {
    static const bool kinds[] = {
        [WEFT_BOOLEAN] = true, [WEFT_DECIMAL] = true, [WEFT_DOUBLE] = true, [WEFT_FLOAT] = true,
        [WEFT_VARINT] = true,  [WEFT_UDT] = true,     [WEFT_TUPLE] = true};
    const weft_type *inner;
    for (size_t i = 0; (inner = weft->type->parameter(type, i)); i++)
        if (has_spellings(inner))
            return true;
    weft_kind kind = weft->type->kind(type);
    return kind < WEFT_COUNT(kinds) && kinds[kind];
}

static bool is_live_collection(const weft_column *column) {
    const weft_type *type = weft->column->type(column);
    weft_kind kind = weft->type->kind(type);
    return (kind == WEFT_LIST || kind == WEFT_SET || kind == WEFT_MAP) && !weft->type->is_frozen(type);
}

static bool is_key(const weft_column *column) {
    return column && weft->column->role(column) <= WEFT_CLUSTERING;
}

static weft_bytes placeholder_of(const weft_type *type, weft_arena *arena);

/* An element of a fixed width cannot be empty. These bytes are a value of each such type. */
static weft_bytes vector_placeholder(const weft_type *type, weft_arena *arena) {
    static const char filler[] = "\x10\x10\x10\x10\x10\x10\x10\x10\x10\x10\x10\x10\x10\x10\x10\x10";
    static const uint8_t widths[] = {
        [WEFT_BOOLEAN] = 1,   [WEFT_INT] = 4,   [WEFT_FLOAT] = 4,     [WEFT_BIGINT] = 8,  [WEFT_DOUBLE] = 8,
        [WEFT_TIMESTAMP] = 8, [WEFT_UUID] = 16, [WEFT_TIMEUUID] = 16, [WEFT_DURATION] = 3};
    const weft_type *inner = weft->type->parameter(type, 0);
    weft_kind kind = weft->type->kind(inner);
    weft_bytes element = kind < WEFT_COUNT(widths) && widths[kind] ? weft_bytes_of(filler, widths[kind])
                                                                   : placeholder_of(inner, arena);
    weft_buf list = {0}, vector = {0};
    weft_buf_add_int(&list, (int64_t)weft->type->dimension(type), 4);
    /* No entry can hold one that is longer. */
    for (size_t i = 0; i < weft->type->dimension(type) && i * (element.len | 1) <= 2 * MAX_KEY_BYTES; i++)
        weft_buf_add_value(&list, element);
    (void)weft->value->vector_from_list(type, weft_buf_bytes(&list), &vector, &(weft_error){0});
    weft_buf_free(&list);
    return weft_arena_take(arena, &vector);
}

/* The empty value, for each type that has one in Cassandra. */
static weft_bytes placeholder_of(const weft_type *type, weft_arena *arena) {
    static const uint8_t zeros[8], epoch[4] = {0x80};
    static const uint8_t widths[] = {
        [WEFT_TINYINT] = 1, [WEFT_SMALLINT] = 2, [WEFT_DATE] = 4, [WEFT_TIME] = 8,
        [WEFT_LIST] = 4,    [WEFT_MAP] = 4,      [WEFT_SET] = 4};
    weft_kind kind = weft->type->kind(type);
    if (kind == WEFT_VECTOR)
        return vector_placeholder(type, arena);
    return weft_bytes_of(kind == WEFT_DATE ? epoch : zeros, kind < WEFT_COUNT(widths) ? widths[kind] : 0);
}

static weft_status wrap(weft_plugin *plugin, const weft_table *table, const char *function, part *self,
                        weft_arena *arena, weft_error *error) {
    const char *text = weft_arena_printf(arena, "%s(%s)", function, weft->expr->text(self->expr));
    return weft->expr->compile(plugin, table, text, arena, &self->expr, error);
}

static weft_status fold(weft_plugin *plugin, const weft_table *table, unsigned folding, part *self,
                        weft_arena *arena, weft_error *error) {
    static const char *const functions[] = {"lowercase", "nfc", "to_ascii"}; /* By bit, in SAI's order. */
    weft_kind kind = weft->type->kind(weft->expr->type(self->expr));
    if (kind != WEFT_TEXT && kind != WEFT_ASCII)
        return weft_fail(error, WEFT_INVALID, "%s is not text; leave out case_sensitive, normalize and ascii",
                         self->text);
    for (size_t i = 0; i < WEFT_COUNT(functions); i++)
        if (folding & 1U << i)
            WEFT_TRY(wrap(plugin, table, functions[i], self, arena, error));
    self->folded = true;
    return WEFT_OK;
}

static weft_status check_inputs(const part *self, weft_error *error) {
    const weft_column *input;
    size_t count = 0;
    while ((input = weft->expr->input(self->expr, count++)))
        if (weft->column->role(input) == WEFT_STATIC)
            return weft_fail(error, WEFT_INVALID,
                             "%s is a static column, which belongs to no one row; index a regular column",
                             weft->column->name(input));
    return count > 1 ? WEFT_OK
                     : weft_fail(error, WEFT_INVALID, "%s reads no column; index one that does", self->text);
}

static weft_status check_type(const part *self, weft_arena *arena, weft_error *error) {
    if (weft->type->is_orderable(self->type))
        return WEFT_OK;
    weft_buf name = {0};
    weft->type->name(self->type, &name);
    weft_bytes type = weft_arena_take(arena, &name);
    return weft_fail(error, WEFT_INVALID, "%s is of type %.*s, which cannot be part of a key", self->text,
                     WEFT_FMT(type));
}

weft_status layout_compile_part(weft_plugin *plugin, const definition *defined, size_t index,
                                const weft_table *table, part *parts, weft_arena *arena, weft_error *error) {
    part *self = &parts[index];
    *self = (part){0};
    WEFT_TRY(weft->expr->compile(plugin, table, defined->columns[index], arena, &self->expr, error));
    if (!table)
        return WEFT_OK;
    const weft_column *column = weft->expr->column(self->expr);
    if (column && is_live_collection(column))
        WEFT_TRY(wrap(plugin, table, "values", self, arena, error));
    self->text = weft->expr->text(self->expr);
    for (size_t i = 0; i < index; i++)
        if (parts[i].text && !strcmp(parts[i].text, self->text))
            return weft_fail(error, WEFT_INVALID, "%s is listed twice; list it once", self->text);
    if (defined->folding)
        WEFT_TRY(fold(plugin, table, defined->folding, self, arena, error));
    self->column = weft->expr->column(self->expr);
    self->type = weft->expr->type(self->expr);
    self->multi_valued = weft->expr->is_multi_valued(self->expr);
    WEFT_TRY(check_inputs(self, error));
    return check_type(self, arena, error);
}

/* `casefold(email)` becomes casefold_email. */
static const char *name_of(const part *self, weft_arena *arena) {
    if (self->column)
        return weft->column->name(self->column);
    weft_buf name = {0};
    bool apart = false;
    for (const char *c = self->text; *c && name.len < MAX_NAME; c++) {
        bool kept = isalnum((unsigned char)*c);
        if (kept) {
            weft_buf_add_str(&name, apart && name.len ? "_" : "");
            weft_buf_add(&name, weft_bytes_of(c, 1));
        }
        apart = !kept;
    }
    return name.len ? (const char *)weft_arena_take(arena, &name).data : "value";
}

static bool is_taken(const layout *self, const char *name) {
    for (size_t i = 0; i < self->cell_count; i++)
        if (!strcmp(self->cells[i].name, name))
            return true;
    return false;
}

static void add_cell(layout *self, part *held, const char *name, weft_role role, weft_arena *arena) {
    const char *flag = weft_arena_printf(arena, "%s_is_set", name);
    while (is_taken(self, name) || (held->nullable && is_taken(self, flag))) {
        name = weft_arena_printf(arena, "%s_", name);
        flag = weft_arena_printf(arena, "%s_is_set", name);
    }
    if (held->nullable)
        self->cells[self->cell_count++] = (weft_derived_column){flag, weft->type->scalar(WEFT_BOOLEAN), role};
    held->cell = self->cell_count++;
    held->placeholder = placeholder_of(held->type, arena);
    self->cells[held->cell] = (weft_derived_column){name, held->type, role};
    if (role == WEFT_PARTITION_KEY)
        self->partition_cells = self->cell_count;
}

static bool is_always_set(const layout *self, const weft_column *column) {
    return is_key(column) && !(self->has_statics && weft->column->role(column) == WEFT_CLUSTERING);
}

static part place_key_column(layout *self, const weft_column *column, weft_arena *arena) {
    for (size_t i = 0; i < self->part_count; i++)
        if (self->parts[i].column && weft->column->id(self->parts[i].column) == weft->column->id(column))
            return self->parts[i];
    part placed = {
        .column = column, .type = weft->column->type(column), .nullable = !is_always_set(self, column)};
    add_cell(self, &placed, weft->column->name(column), WEFT_CLUSTERING, arena);
    if (self->searchable < MAX_SEARCHABLE)
        self->parts[self->searchable++] = placed;
    return placed;
}

static void place_key(layout *self, weft_arena *arena) {
    self->key = WEFT_ARENA_NEW(arena, part, self->key_count);
    self->sources = WEFT_ARENA_NEW(arena, part, self->key_count);
    for (size_t i = 0; i < self->key_count; i++)
        self->key[i] = self->sources[i] = place_key_column(self, weft->table->column(self->base, i), arena);
    for (size_t i = 0; i < weft->table->partition_key_count(self->base); i++) {
        if (!has_spellings(self->key[i].type))
            continue;
        const char *name = weft_arena_printf(arena, "%s_bytes", weft->column->name(self->key[i].column));
        self->sources[i] = (part){.type = weft->type->scalar(WEFT_BLOB)};
        add_cell(self, &self->sources[i], name, WEFT_CLUSTERING, arena);
        self->key_limit = MAX_KEY_BYTES / 2;
    }
}

static void place_cells(layout *self, weft_arena *arena) {
    self->cells = WEFT_ARENA_NEW(arena, weft_derived_column, 1 + 2 * (self->part_count + self->key_count));
    add_cell(self, &(part){.type = weft->type->scalar(WEFT_INT)}, "bucket", WEFT_PARTITION_KEY, arena);
    for (size_t i = 0; i < self->part_count; i++) {
        part *each = &self->parts[i];
        each->nullable = i > 0 && !is_always_set(self, each->column);
        each->respelt = i < self->partition && has_spellings(each->type);
        add_cell(self, each, name_of(each, arena), i < self->partition ? WEFT_PARTITION_KEY : WEFT_CLUSTERING,
                 arena);
    }
    place_key(self, arena);
}

bool layout_leads_with(const layout *self, weft_role last) {
    const weft_column *input;
    for (size_t i = 0; (input = weft->expr->input(self->parts[0].expr, i)); i++)
        if (weft->column->role(input) > last)
            return false;
    return true;
}

static bool has_static_column(const weft_table *table) {
    const weft_column *column;
    for (size_t i = 0; (column = weft->table->column(table, i)); i++)
        if (weft->column->role(column) == WEFT_STATIC)
            return true;
    return false;
}

static void list_inputs(layout *self, weft_arena *arena) {
    const weft_column *input;
    for (size_t i = 0; i < self->part_count; i++)
        for (size_t j = 0; (input = weft->expr->input(self->parts[i].expr, j)); j++)
            if (!is_key(input))
                WEFT_ARENA_PUSH(arena, self->inputs, self->input_count, input);
}

static void sign(layout *self) {
    weft_buf facts = {0};
    weft_buf_add_int(&facts, (int64_t)self->base_id, 8);
    for (size_t i = 0; i < self->part_count; i++) {
        weft_buf_add_value(&facts, weft_bytes_str(weft->expr->text(self->parts[i].expr)));
        weft_buf_add_int(&facts, (int64_t)weft->expr->fingerprint(self->parts[i].expr), 8);
    }
    for (size_t i = 0; i < self->cell_count; i++)
        weft->type->encode(self->cells[i].type, &facts);
    self->meaning = weft_bytes_hash(weft_buf_bytes(&facts), 0);
    weft_buf_add_int(&facts, (int64_t)self->partition, 1);
    weft_buf_add_int(&facts, (int64_t)self->buckets, 4);
    self->signature = weft_bytes_hash(weft_buf_bytes(&facts), 0);
    weft_buf_free(&facts);
}

weft_status layout_compile(weft_plugin *plugin, const definition *defined, const weft_table *table,
                           layout *out, weft_arena *arena, weft_error *error) {
    *out = (layout){
        .base = table,
        .base_id = weft->table->id(table),
        .part_count = defined->column_count,
        .searchable = defined->column_count,
        .partition = defined->partition,
        .buckets = defined->buckets ? defined->buckets : weft->derived->partition_hint(),
        .key_count = weft->table->key_count(table),
        .key_limit = MAX_KEY_BYTES,
    };
    for (size_t i = 0; i < out->part_count; i++)
        WEFT_TRY(layout_compile_part(plugin, defined, i, table, out->parts, arena, error));
    out->has_statics = has_static_column(table) && layout_leads_with(out, WEFT_PARTITION_KEY);
    place_cells(out, arena);
    list_inputs(out, arena);
    sign(out);
    return WEFT_OK;
}
