/* Quoting names and text for CQL. */
#include "host/model/quote.h"

#include <strings.h>

static const char *const reserved[] = {
    /* Sorted. */
    "add",      "allow",       "alter",        "and",    "apply",    "asc",   "authorize",    "batch",
    "begin",    "by",          "columnfamily", "create", "delete",   "desc",  "describe",     "drop",
    "entries",  "execute",     "from",         "full",   "grant",    "if",    "in",           "index",
    "infinity", "insert",      "into",         "is",     "keyspace", "limit", "materialized", "modify",
    "nan",      "norecursive", "not",          "null",   "of",       "on",    "or",           "order",
    "primary",  "rename",      "revoke",       "schema", "select",   "set",   "table",        "to",
    "token",    "truncate",    "unlogged",     "update", "use",      "using", "view",         "where",
    "with",
};

static int compare_word(const void *key, const void *item) {
    const weft_bytes *word = key;
    const char *keyword = *(const char *const *)item;
    int order = strncasecmp((const char *)word->data, keyword, word->len);
    return order ? order : (word->len > strlen(keyword)) - (word->len < strlen(keyword));
}

bool word_is_reserved(weft_bytes word) {
    return word.len && bsearch(&word, reserved, WEFT_COUNT(reserved), sizeof *reserved, compare_word);
}

static void enclose(weft_bytes text, uint8_t mark, weft_buf *out) {
    weft_buf_add_int(out, mark, 1);
    for (size_t i = 0; i < text.len; i++)
        memset(weft_buf_extend(out, 1 + (text.data[i] == mark)), text.data[i], 1 + (text.data[i] == mark));
    weft_buf_add_int(out, mark, 1);
}

void quote_name(const char *name, weft_buf *out) {
    weft_bytes word = weft_bytes_str(name);
    bool is_plain =
        *name >= 'a' && *name <= 'z' && !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_")];
    if (is_plain && !word_is_reserved(word) && strcmp(name, "true") != 0 && strcmp(name, "false") != 0)
        weft_buf_add(out, word);
    else
        enclose(word, '"', out);
}

void quote_string(weft_bytes text, weft_buf *out) {
    enclose(text, '\'', out);
}
