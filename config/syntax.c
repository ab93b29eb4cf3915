/* libyaml says what it expected. For the slips that people make most, this adds what to do. */
#include "config/syntax.h"

static const struct {
    const char *said;    /* A part of libyaml's message. */
    const char *in_line; /* And a part of the line. */
    const char *mend;    /* Only the first that fits is given. */
} mends[] = {
    {"scanning an alias", "*", "put a pattern that begins with * in quotes"},
    {"expected ',' or", "${", "within {...} or [...], put a value that has ${...} in quotes"},
    {"expected ',' or", "$.", "within {...} or [...], put a call that has a JSON path in double quotes"},
    {"expected ',' or", "", "close the bracket, add the comma, or put a value that has , [ ] { } in quotes"},
    {"expected '-' indicator", "",
     "line this up with the other keys of its entry, or begin an entry with a dash"},
    {"expected key", "",
     "check the indentation and the dashes from there to here, and that no text follows a closing quote or "
     "bracket"},
    {"mapping values are not allowed", "",
     "check this line's indentation, and that a space follows the colon of the key before"},
    {"cannot start any token", "", "remove it, or put the value in quotes"},
};

/* For bytes that are not text, libyaml gives only an offset. */
static yaml_mark_t mark_of_offset(weft_bytes text, size_t offset) {
    yaml_mark_t mark = {0};
    for (size_t i = 0; i < offset && i < text.len; i++) {
        mark.line += text.data[i] == '\n';
        mark.column = text.data[i] == '\n' ? 0 : mark.column + ((text.data[i] & 0xc0) != 0x80);
    }
    return mark;
}

static bool line_holds(weft_bytes text, size_t line, const char *part) {
    size_t start = 0, end;
    for (; line && start < text.len; start++)
        line -= text.data[start] == '\n';
    for (end = start; end < text.len && text.data[end] != '\n';)
        end++;
    return memmem(text.data + start, end - start, part, strlen(part));
}

static void add_mend(weft_bytes text, size_t line, weft_buf *message) {
    const uint8_t *odd_space = memmem(text.data, text.len, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE));
    size_t odd_line = odd_space ? mark_of_offset(text, (size_t)(odd_space - text.data)).line : SIZE_MAX;
    for (size_t i = 0; i < WEFT_COUNT(mends); i++)
        if (strstr(weft_buf_str(message), mends[i].said) && line_holds(text, line, mends[i].in_line)) {
            weft_buf_printf(message, ": %s", mends[i].mend);
            break;
        }
    if (odd_line <= line)
        weft_buf_printf(message, " (line %zu has a no-break space, which YAML takes for a letter)",
                        odd_line + 1);
}

void syntax_report(document *doc, weft_bytes text, const yaml_parser_t *parser) {
    yaml_mark_t mark = parser->problem_mark;
    const char *problem = parser->problem ? parser->problem : "cannot be read";
    weft_buf message = {0};
    if (parser->error == YAML_READER_ERROR) {
        mark = mark_of_offset(text, parser->problem_offset);
        weft_buf_printf(&message, "%s: save the file as UTF-8 text", problem);
    } else if (parser->buffer.pointer < parser->buffer.last && *parser->buffer.pointer == '\t') {
        mark = parser->mark;
        weft_buf_add_str(&message, "YAML allows no tab here: indent with spaces");
    } else {
        weft_buf_printf(&message, "%s%s%s", problem, parser->context ? " " : "",
                        parser->context ? parser->context : "");
        if (parser->context && parser->context_mark.line != mark.line)
            weft_buf_printf(&message, " that begins on line %zu", parser->context_mark.line + 1);
        add_mend(text, mark.line, &message);
    }
    document_mistake(doc, mark.line + 1, mark.column + 1, "%s", weft_buf_str(&message));
    weft_buf_free(&message);
}
