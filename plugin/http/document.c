/* A document's id, the names of its fields, and its values as JSON. */
#include "document.h"

#include "number.h"

#include <openssl/sha.h>

enum { LONGEST_ID = 512, MILLISECONDS_A_DAY = 86400000 };

/* The years 0000 to 9999, which ISO 8601 can write, in milliseconds since 1970. */
#define FIRST_ISO_TIME INT64_C(-62167219200000)
#define LAST_ISO_TIME INT64_C(253402300799999)

void add_json_text(weft_bytes text, weft_buf *out) {
    weft->value->json(weft->type->scalar(WEFT_TEXT), text, out);
}

static void add_hex(weft_bytes bytes, weft_buf *out) {
    for (size_t i = 0; i < 2 * bytes.len; i++)
        weft_buf_add_int(out, "0123456789abcdef"[bytes.data[i / 2] >> (i % 2 ? 0 : 4) & 0xf], 1);
}

static bool is_text(const weft_type *type) {
    return weft->type->kind(type) == WEFT_TEXT || weft->type->kind(type) == WEFT_ASCII;
}

/* Whether no other bytes are written as these are. A decimal's text shows its scale, so only needless
 * leading bytes can hide in it. */
static bool has_own_text(const weft_type *type, weft_bytes value, weft_arena *arena) {
    enum { SCALE_BYTES = 4 };
    if (weft->value->validate(type, value, &(weft_error){0}) != WEFT_OK)
        return false;
    if (weft->type->kind(type) == WEFT_DECIMAL && value.len > SCALE_BYTES) {
        type = weft->type->scalar(WEFT_VARINT);
        value = weft_bytes_of(value.data + SCALE_BYTES, value.len - SCALE_BYTES);
    }
    return weft_bytes_equal(value, weft->value->canonical(type, value, arena));
}

/* Whether SELECT JSON writes another value the same. It has only null for NaN, the infinities and an
 * empty collection or tuple, and it writes years before 1 without their sign. */
static bool shares_json(const weft_type *type, weft_bytes value) {
    weft_kind kind = weft->type->kind(type);
    if (!value.len)
        return value.data && weft->type->parameter(type, 0);
    if (kind < WEFT_LIST)
        return weft_select_json_loses(kind, value);
    bool is_counted = kind != WEFT_TUPLE && kind != WEFT_UDT, shares = false;
    weft_buf room = {0};
    weft_reader reader = weft_sink_elements(type, value, &room);
    (void)weft_read(&reader, is_counted ? 4 : 0);
    for (size_t i = 0; reader.rest.len && !reader.failed && !shares; i++) {
        const weft_type *part = weft->type->parameter(type, kind == WEFT_MAP ? i % 2 : is_counted ? 0 : i);
        if (!part)
            break;
        shares = shares_json(part, weft_read_value(&reader));
    }
    weft_buf_free(&room);
    return shares;
}

/* A key of one column is its text. Any other is a JSON array, and so is a text that is empty or could
 * be taken for one. False if some other key may be written the same. */
static bool spell_key(const weft_shape *of, const weft_bytes *key, size_t count, weft_buf *id) {
    if (of->key_count == 1)
        weft->value->text(of->types[0], key[0], id);
    if (id->len && id->data[0] != '[')
        return true;
    id->len = 0;
    for (size_t i = 0; i < count; i++) {
        if (shares_json(of->types[i], key[i]))
            return false;
        weft_buf_add_str(id, i ? "," : "[");
        weft->value->json(of->types[i], key[i], id);
    }
    weft_buf_add_str(id, "]");
    return true;
}

/* CQL tells partitions apart by their bytes, and the rows of one by their values. */
weft_bytes document_id(const weft_shape *of, const weft_bytes *key, bool is_static, weft_arena *arena) {
    size_t count = is_static ? of->partition_key_count : of->key_count;
    weft_bytes *values = WEFT_ARENA_NEW(arena, weft_bytes, count);
    bool readable = true;
    for (size_t i = 0; i < count; i++) {
        values[i] =
            i < of->partition_key_count ? key[i] : weft->value->canonical(of->types[i], key[i], arena);
        readable = readable && has_own_text(of->types[i], values[i], arena);
    }
    weft_buf id = {0};
    if (!readable || !spell_key(of, values, count, &id) || id.len > LONGEST_ID) {
        uint8_t digest[SHA256_DIGEST_LENGTH];
        id.len = 0;
        for (size_t i = 0; i < count; i++)
            weft_buf_add_value(&id, values[i]);
        SHA256(id.data, id.len, digest);
        id.len = 0;
        weft_buf_add_str(&id, "[#");
        add_hex(weft_bytes_of(digest, sizeof digest), &id);
    }
    return weft_arena_take(arena, &id);
}

static bool has_static_values(const weft_event *event) {
    for (size_t i = 0; event->after && i < event->shape->column_count; i++)
        if (event->shape->roles[i] == WEFT_STATIC && event->after[i].data)
            return true;
    return false;
}

/* A copy brings a partition's static values only with its rows, if it has any. */
size_t documents_of(const weft_event *const *events, size_t count, document **documents, weft_arena *arena) {
    size_t made = 0;
    *documents = WEFT_ARENA_NEW(arena, document, 2 * count);
    for (size_t i = 0; i < count; i++) {
        const weft_event *event = events[i];
        if (event->is_static || ((event->copied || event->replayed) && has_static_values(event)))
            (*documents)[made++] =
                (document){event, true, document_id(event->shape, event->key, true, arena)};
        if (!event->is_static)
            (*documents)[made++] =
                (document){event, false, document_id(event->shape, event->key, false, arena)};
    }
    return made;
}

/* A dot would make an object of a field, and a star a pattern. */
static const char *field_named(const char *name, bool reserved, weft_arena *arena) {
    static const char special[] = ".*";
    if (!reserved && name[strspn(name, " \t\n\v\f\r")] && !strpbrk(name, special))
        return name;
    uint32_t hash = (uint32_t)weft_bytes_hash(weft_bytes_str(name), 0);
    char *field = (char *)weft_arena_printf(arena, "%s_%08" PRIx32, name, hash);
    for (char *at = field; (at = strpbrk(at, special));)
        *at = '_';
    return field;
}

/* The names that OpenSearch or Elasticsearch keep for themselves. */
static bool is_metadata(const char *name) {
    static const char names[] =
        " _data_stream_timestamp _doc _doc_count _feature _field_names _id _ignored _ignored_source _index"
        " _index_mode _inference_fields _nested_path _primary_term _recovery_source _routing _score _seq_no"
        " _shard_doc _size _source _tier _tombstone _ts_routing_hash _tsid _type _version __soft_deletes ";
    size_t len = strlen(name);
    for (const char *at = names; *name == '_' && (at = strstr(at, name)); at++)
        if (at[-1] == ' ' && at[len] == ' ')
            return true;
    return false;
}

const char *field_of_column(const char *name, weft_arena *arena) {
    static const char *const own[] = {FIELD_TRIGGER, FIELD_STREAM, FIELD_POSITION, FIELD_VERSION, FIELD_SORT};
    bool reserved = is_metadata(name);
    for (size_t i = 0; i < WEFT_COUNT(own); i++)
        reserved |= strcmp(name, own[i]) == 0;
    return field_named(name, reserved, arena);
}

const char *field_of_part(const weft_type *type, size_t index, weft_arena *arena) {
    const char *name = weft->type->field_name(type, index);
    return name ? field_named(name, false, arena) : weft_arena_printf(arena, "%zu", index);
}

bool needs_sort_key(const weft_type *type) {
    weft_kind kind = weft->type->kind(type);
    return kind == WEFT_UUID || kind == WEFT_TIMEUUID || kind == WEFT_VARINT || kind == WEFT_DECIMAL ||
           kind == WEFT_INET;
}

/* Each of these writes a value for `mapped`, its field's entry in the mapping, which may be NULL. */
typedef struct writer {
    weft_buf *out;
    weft_arena arena;
    const char *harm; /* What a field would do to some value, or NULL. */
} writer;

static void add_value(writer *self, const weft_type *type, weft_bytes value, const json_t *mapped);

/* A cluster makes an object of what comes before each dot. */
static const json_t *field_of_key(const json_t *mapped, const char *key) {
    for (size_t len; *(key += strspn(key, ".")); key += len) {
        len = strcspn(key, ".");
        mapped = json_object_getn(json_object_get(mapped, "properties"), key, len);
    }
    return mapped;
}

static void add_name(writer *self, bool first, const char *field) {
    weft_buf_add_str(self->out, first ? "" : ",");
    add_json_text(weft_bytes_str(field), self->out);
    weft_buf_add_str(self->out, ":");
}

static void add_as_text(writer *self, const weft_type *type, weft_bytes value) {
    weft_buf text = {0};
    weft->value->text(type, value, &text);
    add_json_text(weft_buf_bytes(&text), self->out);
    weft_buf_free(&text);
}

static void add_time(writer *self, const weft_type *type, weft_bytes value, const json_t *mapped) {
    bool is_date = weft->type->kind(type) == WEFT_DATE;
    int64_t time = weft_bytes_int(value);
    if (is_date) /* Days, where 1970 is 2^31. */
        time = ((int64_t)(uint32_t)time + INT32_MIN) * MILLISECONDS_A_DAY;
    const char *format = text_at(mapped, "format");
    if (time < FIRST_ISO_TIME || time > LAST_ISO_TIME || text_is(mapped, "type", "long") ||
        strcmp(format, "epoch_millis") == 0) {
        weft_buf_printf(self->out, "%" PRId64, time);
    } else if (strcmp(format, "epoch_second") == 0 && time % 1000 >= 0) { /* -1.5 would be read as -0.5. */
        weft_buf_printf(self->out, "%" PRId64 ".%03" PRId64, time / 1000, time % 1000);
    } else {
        size_t start = self->out->len;
        add_as_text(self, type, value);
        bool wants_space = strstr(format, "dd HH") && !strstr(format, "'T'") && !strstr(format, "_time");
        if (!is_date && wants_space)
            *strchr(weft_buf_str(self->out) + start, 'T') = ' ';
    }
}

/* JSON has no NaN or infinity. As text, they are for the mapping to take or refuse. */
static void add_scalar(writer *self, const weft_type *type, weft_bytes value, const json_t *mapped) {
    size_t start = self->out->len;
    weft_sink_json(type, value, self->out);
    const char *harm = number_fit(self->out, start, mapped);
    self->harm = self->harm ? self->harm : harm;
}

static void add_list(writer *self, const weft_type *type, weft_bytes value, const json_t *mapped) {
    weft_buf room = {0};
    weft_reader reader = weft_sink_elements(type, value, &room);
    weft_buf_add_str(self->out, "[");
    for (int64_t i = 0, count = weft_read_int(&reader, 4); i < count; i++) {
        weft_buf_add_str(self->out, i ? "," : "");
        add_value(self, weft->type->parameter(type, 0), weft_read_value(&reader), mapped);
    }
    weft_buf_add_str(self->out, "]");
    weft_buf_free(&room);
}

/* An index has room for few fields, so a map's keys are values, unless a user has mapped it otherwise. */
static void add_map(writer *self, const weft_type *type, weft_bytes value, const json_t *mapped) {
    const weft_type *key_type = weft->type->parameter(type, 0), *value_type = weft->type->parameter(type, 1);
    bool as_pairs = !mapped || takes_pairs(mapped);
    weft_reader reader = {value};
    weft_buf name = {0};
    weft_buf_add_str(self->out, as_pairs ? "[" : "{");
    for (int64_t i = 0, count = weft_read_int(&reader, 4); i < count; i++) {
        weft_bytes key = weft_read_value(&reader);
        weft_buf_add_str(self->out, i ? "," : "");
        name.len = 0;
        if (as_pairs) {
            weft_buf_add_str(self->out, "{\"key\":");
            add_value(self, key_type, key, part_of(mapped, "key"));
            weft_buf_add_str(self->out, ",");
            weft_buf_add_str(&name, "value");
        } else {
            weft->value->text(key_type, key, &name);
            if (strlen(weft_buf_str(&name)) < name.len && has_members(mapped))
                self->harm =
                    "a key with a NUL, which cannot name a field; map it as nested, with a key and a value";
        }
        add_json_text(weft_buf_bytes(&name), self->out);
        weft_buf_add_str(self->out, ":");
        add_value(self, value_type, weft_read_value(&reader), field_of_key(mapped, weft_buf_str(&name)));
        weft_buf_add_str(self->out, as_pairs ? "}" : "");
    }
    weft_buf_add_str(self->out, as_pairs ? "]" : "}");
    weft_buf_free(&name);
}

/* The items of an array share one field, so a tuple is an object, unless a user has mapped it otherwise. */
static void add_parts(writer *self, const weft_type *type, weft_bytes value, const json_t *mapped) {
    bool as_array = weft->type->kind(type) == WEFT_TUPLE && *text_at(mapped, "type") &&
                    !json_object_get(mapped, "properties") && !strstr(text_at(mapped, "type"), "object") &&
                    !text_is(mapped, "type", "nested") && !text_is(mapped, "type", "flattened");
    weft_reader reader = {value};
    weft_buf_add_str(self->out, as_array ? "[" : "{");
    const weft_type *part;
    for (size_t i = 0; (part = weft->type->parameter(type, i)); i++) {
        const char *field = field_of_part(type, i, &self->arena);
        if (as_array)
            weft_buf_add_str(self->out, i ? "," : "");
        else
            add_name(self, !i, field);
        add_value(self, part, weft_read_value(&reader), as_array ? mapped : part_of(mapped, field));
    }
    weft_buf_add_str(self->out, as_array ? "]" : "}");
}

static void add_value(writer *self, const weft_type *type, weft_bytes value, const json_t *mapped) {
    weft_kind kind = weft->type->kind(type);
    if (!value.data || (!value.len && !is_text(type) && kind != WEFT_BLOB))
        weft_buf_add_str(self->out, "null");
    else if (kind == WEFT_TIMESTAMP || kind == WEFT_DATE)
        add_time(self, type, value, mapped);
    else if (kind == WEFT_DURATION) /* The JSON of one of no length is empty. */
        add_as_text(self, type, value);
    else if (kind == WEFT_LIST || kind == WEFT_SET || kind == WEFT_VECTOR)
        add_list(self, type, value, mapped);
    else if (kind == WEFT_MAP)
        add_map(self, type, value, mapped);
    else if (kind == WEFT_TUPLE || kind == WEFT_UDT)
        add_parts(self, type, value, mapped);
    else
        add_scalar(self, type, value, mapped);
}

static bool has_column(const document *self, size_t column) {
    weft_role role = self->event->shape->roles[column];
    return role == WEFT_PARTITION_KEY || (role == WEFT_STATIC) == self->is_static;
}

static void add_sort_keys(writer *self, const document *row) {
    const weft_shape *of = row->event->shape;
    size_t written = 0;
    weft_buf key = {0};
    for (size_t i = 0; i < of->column_count; i++) {
        if (!has_column(row, i) || !needs_sort_key(of->types[i]) || !row->event->after[i].len)
            continue;
        weft_buf_add_str(self->out, written ? "" : ",\"" FIELD_SORT "\":{");
        add_name(self, !written++, field_of_column(of->names[i], &self->arena));
        key.len = 0;
        weft->value->sortable(of->types[i], row->event->after[i], &key);
        weft_buf_add_str(self->out, "\"");
        add_hex(weft_buf_bytes(&key), self->out);
        weft_buf_add_str(self->out, "\"");
    }
    weft_buf_add_str(self->out, written ? "}" : "");
    weft_buf_free(&key);
}

weft_status document_members(const document *self, const json_t *properties, weft_buf *out,
                             weft_error *error) {
    const weft_shape *of = self->event->shape;
    writer to = {out};
    weft_status status = WEFT_OK;
    for (size_t i = 0; i < of->column_count; i++) {
        if (!has_column(self, i))
            continue;
        const char *field = field_of_column(of->names[i], &to.arena);
        add_name(&to, !i, field);
        add_value(&to, of->types[i], self->event->after[i], json_object_get(properties, field));
        if (to.harm && status == WEFT_OK)
            status = weft_fail(error, WEFT_INVALID, "column %s has %s", of->names[i], to.harm);
    }
    add_sort_keys(&to, self);
    weft_arena_free(&to.arena);
    return status;
}
