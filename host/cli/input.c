/* Reading scripts and passwords. */
#include "host/cli/input.h"

#include <errno.h>
#include <unistd.h>

static weft_bytes tidy(char *text, size_t len, weft_arena *arena) {
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    size_t kept = 0;
    bool marked = weft_bytes_has_prefix(weft_bytes_of(text, len), weft_bytes_str(byte_order_mark));
    for (size_t i = marked ? strlen(byte_order_mark) : 0; i < len; i++)
        if (text[i] != '\r' || text[i + 1] != '\n')
            text[kept++] = text[i];
    return weft_arena_copy(arena, weft_bytes_of(kept ? text : "", kept));
}

weft_status input_text(const char *path, weft_bytes *text, weft_arena *arena, weft_error *error) {
    bool standard = strcmp(path, "-") == 0;
    const char *name = standard ? "the standard input" : path;
    FILE *file = standard ? stdin : fopen(path, "re");
    if (!file)
        return weft_fail(error, WEFT_FAILED, "cannot read %s: %s", name, strerror(errno));
    char *contents = NULL;
    size_t capacity = 0;
    ssize_t len = getdelim(&contents, &capacity, 0, file); /* Text has no NUL, so this is all of it. */
    weft_status status = WEFT_OK;
    if (ferror(file))
        status = weft_fail(error, WEFT_FAILED, "cannot read %s: %s", name, strerror(errno));
    else if (len > 0 && !contents[len - 1])
        status = weft_fail(error, WEFT_INVALID, "%s has a NUL byte, as UTF-16 does: save it as UTF-8", name);
    else
        *text = tidy(contents, len > 0 ? (size_t)len : 0, arena);
    free(contents);
    if (!standard)
        (void)fclose(file);
    return status;
}

weft_status input_password(const char *path, const char *prompt, const char **password, weft_arena *arena,
                           weft_error *error) {
    weft_bytes text;
    if (path)
        WEFT_TRY(input_text(path, &text, arena, error));
    else
        text = weft_bytes_str(getpass(prompt));
    if (!text.data)
        return weft_fail(error, WEFT_FAILED, "cannot read a password from the terminal: %s", strerror(errno));
    text.len = strcspn((const char *)text.data, "\n");
    *password = (const char *)weft_arena_copy(arena, text).data;
    return WEFT_OK;
}
