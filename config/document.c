/* A document's life, and its notes. */
#include "config/file.h"
#include "config/node.h"

#include <libgen.h>

static document *document_new(const char *path) {
    document *doc = WEFT_NEW(document, 1);
    doc->holders = 1;
    pthread_mutex_init(&doc->lock, NULL);
    doc->path = weft_arena_str(&doc->arena, path);
    const char *folder = dirname((char *)weft_arena_str(&doc->arena, path));
    char *absolute = realpath(folder, NULL);
    doc->folder = weft_arena_str(&doc->arena, absolute ? absolute : folder);
    free(absolute);
    return doc;
}

static void parse(document *doc, weft_bytes text) {
    doc->root = tree_parse(doc, text);
    doc->hash = node_hash(doc->root, 0);
}

document *document_parse(const char *path, weft_bytes text) {
    document *doc = document_new(path);
    parse(doc, text);
    return doc;
}

document *document_load(const char *path) {
    document *doc = document_new(path);
    weft_buf text = {0};
    weft_error error;
    if (file_read(path, DOCUMENT_MOST_BYTES, &text, &error) == WEFT_OK)
        parse(doc, weft_buf_bytes(&text));
    else
        document_mistake(doc, 0, 0, "%s", error.message);
    weft_buf_free(&text);
    return doc;
}

document *document_retain(document *doc) {
    doc->holders++;
    return doc;
}

static void forget_notes(document *doc) {
    for (size_t i = 0; i < doc->note_count; i++)
        free((char *)doc->notes[i].text);
    doc->note_count = doc->mistake_count = 0;
    doc->overflowed = false;
}

void document_release(document *doc) {
    if (!doc || --doc->holders)
        return;
    forget_notes(doc);
    pthread_mutex_destroy(&doc->lock);
    weft_arena_free(&doc->arena);
    free(doc);
}

const weft_node *document_root(const document *doc) {
    return doc->root;
}

uint64_t document_hash(const document *doc) {
    return doc->hash;
}

const char *document_folder(const document *doc) {
    return doc->folder;
}

const char *document_path(document *doc, const char *path) {
    if (*path == '/')
        return path;
    /* The folder has no links in it, so each leading ".." is its parent. Taking those here gives one name
     * to what two copies of the file share, and a name that outlasts either copy's folder. */
    size_t folder_len = strlen(doc->folder);
    for (size_t dots; (dots = strspn(path, ".")) && dots <= 2 && strcspn(path, "/") == dots;) {
        if (dots == 2 && *doc->folder != '/')
            break;
        while (dots == 2 && folder_len && doc->folder[--folder_len] != '/')
            continue;
        path += dots + strspn(path + dots, "/");
    }
    pthread_mutex_lock(&doc->lock);
    const char *whole = weft_arena_printf(&doc->arena, "%.*s%s%s", (int)folder_len, doc->folder,
                                          *path || !folder_len ? "/" : "", path);
    pthread_mutex_unlock(&doc->lock);
    return whole;
}

/* Keeps the notes in the file's order, and takes over the text. */
static void insert_note(document *doc, note added) {
    if (!doc->notes)
        doc->notes = WEFT_ARENA_NEW(&doc->arena, note, DOCUMENT_MOST_NOTES);
    size_t at = 0;
    for (; at < doc->note_count; at++) {
        const note *other = &doc->notes[at];
        if (other->line > added.line || (other->line == added.line && other->column > added.column))
            break;
        if (other->doubt == added.doubt && strcmp(other->text, added.text) == 0) {
            free((char *)added.text);
            return;
        }
    }
    memmove(doc->notes + at + 1, doc->notes + at, (doc->note_count++ - at) * sizeof(note));
    doc->notes[at] = added;
}

void document_note(document *doc, bool doubt, size_t line, size_t column, const char *format, va_list args) {
    pthread_mutex_lock(&doc->lock);
    doc->mistake_count += !doubt;
    if (doc->note_count == DOCUMENT_MOST_NOTES) {
        doc->overflowed = true;
    } else {
        weft_error message; /* Bounds the length, whatever the file holds. */
        weft_buf whole = {0}, concealed = {0}, text = {0};
        weft_buf_vprintf(&whole, format, args);
        references_conceal(doc, weft_buf_str(&whole), &concealed);
        weft_error_set(&message, WEFT_CONFIG, "%s", weft_buf_str(&concealed));
        if (line)
            weft_buf_printf(&text, "%s:%zu:%zu: ", doc->path, line, column);
        weft_buf_add_str(&text, message.message);
        insert_note(doc, (note){doubt, line, column, weft_buf_str(&text)});
        weft_buf_free(&whole);
        weft_buf_free(&concealed);
    }
    pthread_mutex_unlock(&doc->lock);
}

void document_mistake(document *doc, size_t line, size_t column, const char *format, ...) {
    va_list args;
    va_start(args, format);
    document_note(doc, false, line, column, format, args);
    va_end(args);
}

size_t document_mistakes(document *doc) {
    pthread_mutex_lock(&doc->lock);
    size_t count = doc->mistake_count;
    pthread_mutex_unlock(&doc->lock);
    return count;
}

size_t document_take_notes(document *doc, note **notes, weft_arena *arena) {
    pthread_mutex_lock(&doc->lock);
    size_t count = doc->note_count;
    *notes = WEFT_ARENA_NEW(arena, note, count + 1);
    for (size_t i = 0; i < count; i++) {
        (*notes)[i] = doc->notes[i];
        (*notes)[i].text = weft_arena_str(arena, doc->notes[i].text);
    }
    if (doc->overflowed)
        (*notes)[count++] = (note){
            .doubt = !doc->mistake_count,
            .text = weft_arena_printf(arena, "%s: there is more to report; mend these first", doc->path)};
    forget_notes(doc);
    pthread_mutex_unlock(&doc->lock);
    return count;
}
