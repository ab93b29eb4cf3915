/* ${NAME} and ${file:PATH}: replacing them in values, and keeping what they hold out of messages. */
#include "config/file.h"
#include "config/node.h"

/* Shorter values turn up in messages by chance, and hiding them there would only garble the words. */
enum { SHORTEST_SECRET = 4 };

/* Editors add a byte-order mark and a last line ending, which are no part of a password. */
static weft_status read_secret_file(document *doc, const char *path, const char **value, weft_error *error) {
    weft_buf contents = {0};
    weft_status status = file_read(document_path(doc, path), DOCUMENT_MOST_BYTES, &contents, error);
    weft_bytes text = weft_buf_bytes(&contents);
    if (status == WEFT_OK && memchr(text.data, 0, text.len))
        status = weft_fail(error, WEFT_CONFIG, "%s holds a NUL byte: save it as UTF-8 text", path);
    if (weft_bytes_has_prefix(text, weft_bytes_str("\xef\xbb\xbf")))
        text = weft_bytes_of(text.data + 3, text.len - 3);
    while (text.len && (text.data[text.len - 1] == '\n' || text.data[text.len - 1] == '\r'))
        text.len--;
    if (status == WEFT_OK)
        *value = (const char *)weft_arena_copy(&doc->arena, text).data;
    weft_buf_free(&contents);
    return status;
}

/* `reference` runs from the dollar sign to the closing brace. */
static weft_status resolve(document *doc, weft_bytes reference, weft_buf *out, weft_error *error) {
    if (doc->secret_count == DOCUMENT_MOST_REFERENCES)
        return weft_fail(error, WEFT_CONFIG, "the file has more than the limit of %d ${...} references",
                         DOCUMENT_MOST_REFERENCES);
    const char *name = weft_arena_printf(&doc->arena, "%.*s", (int)reference.len - 3, reference.data + 2);
    secret found = {(const char *)weft_arena_copy(&doc->arena, reference).data, NULL};
    if (strncmp(name, "file:", 5) == 0)
        WEFT_TRY(read_secret_file(doc, name + 5, &found.value, error));
    else
        found.value = weft_arena_str(&doc->arena, getenv(name));
    if (!found.value)
        return weft_fail(error, WEFT_CONFIG, "the environment variable %s is not set", name);
    WEFT_ARENA_PUSH(&doc->arena, doc->secrets, doc->secret_count, found);
    weft_buf_add_str(out, found.value);
    return WEFT_OK;
}

static weft_status replace(document *doc, const char *rest, weft_buf *out, weft_error *error) {
    while (*rest && out->len <= DOCUMENT_MOST_EXPANDED) {
        if (strncmp(rest, "$${", 3) == 0) {
            weft_buf_add_str(out, "${");
            rest += 3;
        } else if (strncmp(rest, "${", 2) == 0) {
            const char *end = strchr(rest, '}');
            if (!end)
                return weft_fail(error, WEFT_CONFIG,
                                 "a ${ is never closed (write $${ to mean those characters)");
            WEFT_TRY(resolve(doc, weft_bytes_of(rest, (size_t)(end + 1 - rest)), out, error));
            rest = end + 1;
        } else {
            weft_buf_add(out, weft_bytes_of(rest++, 1));
        }
    }
    return WEFT_OK;
}

void references_replace(weft_node *scalar) {
    if (!strstr(scalar->written, "${"))
        return;
    weft_arena *arena = &scalar->document->arena;
    weft_buf text = {0};
    weft_error error;
    if (replace(scalar->document, scalar->written, &text, &error) != WEFT_OK)
        scalar->problem = weft_arena_str(arena, error.message);
    scalar->text = (const char *)weft_arena_take(arena, &text).data;
}

/* The longest secret with which `text` begins, or NULL. */
static const secret *secret_at(const document *doc, const char *text, size_t *len) {
    const secret *longest = NULL;
    *len = SHORTEST_SECRET - 1;
    for (size_t i = 0; i < doc->secret_count; i++) {
        const char *value = doc->secrets[i].value;
        size_t same = 0;
        while (value[same] && value[same] == text[same])
            same++;
        if (!value[same] && same > *len) {
            longest = &doc->secrets[i];
            *len = same;
        }
    }
    return longest;
}

void references_conceal(const document *doc, const char *message, weft_buf *out) {
    while (*message && out->len <= sizeof(weft_error)) {
        size_t len;
        const secret *found = secret_at(doc, message, &len);
        weft_buf_add(out, found ? weft_bytes_str(found->reference) : weft_bytes_of(message, 1));
        message += found ? len : 1;
    }
}
