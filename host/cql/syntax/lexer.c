/* The lexer. Each rule measures its match at the start of the text, and the longest match wins. */
#include "host/cql/syntax/lexer.h"

#include <ctype.h>
#include <strings.h>

/* The byte at an offset, or 0 past the end. */
static int at(weft_bytes text, size_t offset) {
    return offset < text.len ? text.data[offset] : 0;
}

static weft_bytes from(weft_bytes text, size_t offset) {
    return weft_bytes_of(text.data + offset, text.len - offset);
}

static bool is_letter(int c) {
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
}

static size_t past_digits(weft_bytes text, size_t offset) {
    while (isdigit(at(text, offset)))
        offset++;
    return offset;
}

/* Past `pattern`, or 0. In it 9 is any digit and f any hex digit. */
static size_t past_pattern(weft_bytes text, size_t offset, const char *pattern) {
    for (; *pattern; pattern++, offset++) {
        int c = at(text, offset);
        if (!(*pattern == '9' ? isdigit(c) : *pattern == 'f' ? isxdigit(c) : c == *pattern))
            return 0;
    }
    return offset;
}

/* Past the first `closing` after an opening of two bytes, or 0. */
static size_t past_closing(weft_bytes text, const char *closing) {
    const uint8_t *found = memmem(text.data + 2, text.len - 2, closing, 2);
    return found ? (size_t)(found - text.data) + 2 : 0;
}

static size_t match_word(weft_bytes text) {
    size_t len = is_letter(at(text, 0));
    while (len && (is_letter(at(text, len)) || isdigit(at(text, len)) || at(text, len) == '_'))
        len++;
    return len;
}

static size_t match_integer(weft_bytes text) {
    size_t sign = at(text, 0) == '-';
    return isdigit(at(text, sign)) ? past_digits(text, sign) : 0;
}

static size_t match_float(weft_bytes text) {
    size_t len = match_integer(text);
    if (!len)
        return 0;
    /* The two dots of a slice, [1..2], are no decimal point. */
    if (at(text, len) == '.' && (at(text, len + 1) != '.' || at(text, len + 2) == '.'))
        len = past_digits(text, len + 1);
    if ((at(text, len) | 0x20) != 'e')
        return len;
    size_t exponent = len + 1 + (at(text, len + 1) == '+' || at(text, len + 1) == '-');
    return isdigit(at(text, exponent)) ? past_digits(text, exponent) : len;
}

static size_t match_hex(weft_bytes text) {
    if (at(text, 0) != '0' || (at(text, 1) | 0x20) != 'x')
        return 0;
    size_t len = 2;
    while (isxdigit(at(text, len)))
        len++;
    return len;
}

static size_t match_uuid(weft_bytes text) {
    return past_pattern(text, 0, "ffffffff-ffff-ffff-ffff-ffffffffffff");
}

static size_t unit_length(weft_bytes text) {
    static const char *const units[] = {"mo", "ms", "us", "\xc2\xb5s", "ns", "y", "w", "d", "h", "m", "s"};
    for (size_t i = 0; i < WEFT_COUNT(units); i++) {
        size_t len = strlen(units[i]);
        if (len <= text.len && strncasecmp((const char *)text.data, units[i], len) == 0)
            return len;
    }
    return 0;
}

static size_t match_duration(weft_bytes text) {
    size_t len = 0;
    for (size_t start = at(text, 0) == '-'; isdigit(at(text, start)); start = len) {
        size_t number = past_digits(text, start), unit = unit_length(from(text, number));
        if (!unit)
            break;
        len = number + unit;
    }
    return len;
}

/* Past a number before each of `designators` that has one. */
static size_t past_designated(weft_bytes text, size_t offset, const char *designators) {
    for (; *designators; designators++) {
        size_t number = past_digits(text, offset);
        if (number > offset && at(text, number) == *designators)
            offset = number + 1;
    }
    return offset;
}

static size_t match_iso_duration(weft_bytes text) {
    size_t start = past_pattern(text, at(text, 0) == '-', "P");
    if (!start)
        return 0;
    size_t len = past_pattern(text, start, "9999-99-99T99:99:99");
    if (len)
        return len;
    len = past_designated(text, start, "W");
    if (len > start)
        return len;
    len = past_designated(text, start, "YMD");
    if (at(text, len) == 'T' && past_designated(text, len + 1, "HMS") > len + 1)
        len = past_designated(text, len + 1, "HMS");
    return len > start ? len : 0;
}

/* Of two matches of one length, the earlier rule's wins. */
static const struct {
    lexeme_kind kind;
    size_t (*match)(weft_bytes text);
} rules[] = {
    {LEX_INTEGER, match_integer},   {LEX_FLOAT, match_float},
    {LEX_DURATION, match_duration}, {LEX_DURATION, match_iso_duration},
    {LEX_WORD, match_word},         {LEX_HEX, match_hex},
    {LEX_UUID, match_uuid},
};

/* A quote inside is doubled. */
static size_t past_quoted(weft_bytes text) {
    for (size_t len = 1; len < text.len; len++)
        if (text.data[len] == text.data[0] && at(text, ++len) != text.data[0])
            return len;
    return 0;
}

static size_t symbol_length(weft_bytes text) {
    int first = at(text, 0), second = at(text, 1);
    if ((second == '=' && first && strchr("<>!+-", first)) || (first == '.' && second == '.'))
        return 2;
    size_t len = 1;
    while ((at(text, len) & 0xc0) == 0x80) /* A stray character is shown whole. */
        len++;
    return len;
}

/* The length of the space or comment at the start of the text. */
static size_t gap_length(weft_bytes text) {
    int first = at(text, 0), second = at(text, 1);
    if (first == ' ' || first == '\t' || first == '\n' || first == '\r')
        return 1;
    if (first == '/' && second == '*')
        return past_closing(text, "*/");
    size_t len = 0;
    if ((first == '-' || first == '/') && second == first)
        while (len < text.len && text.data[len] != '\n' && text.data[len] != '\r')
            len++;
    return len;
}

static lexeme enclosed(lexeme_kind kind, weft_bytes text, size_t len) {
    return len ? (lexeme){kind, weft_bytes_of(text.data, len)} : (lexeme){LEX_UNCLOSED, text};
}

lexeme lexeme_first(weft_bytes text) {
    for (size_t gap = gap_length(text); gap; gap = gap_length(text))
        text = from(text, gap);
    if (!text.len)
        return (lexeme){LEX_END, text};

    int first = at(text, 0), second = at(text, 1);
    if (first == '\'' || first == '"')
        return enclosed(first == '"' ? LEX_QUOTED : LEX_STRING, text, past_quoted(text));
    if (first == '$' && second == '$')
        return enclosed(LEX_STRING, text, past_closing(text, "$$"));
    if (first == '/' && second == '*')
        return (lexeme){LEX_UNCLOSED, text};

    lexeme longest = {LEX_SYMBOL, {text.data, 0}};
    for (size_t i = 0; i < WEFT_COUNT(rules) && (isalnum(first) || first == '-'); i++) {
        size_t len = rules[i].match(text);
        if (len > longest.text.len)
            longest = (lexeme){rules[i].kind, {text.data, len}};
    }
    if (!longest.text.len)
        longest.text.len = symbol_length(text);
    return longest;
}

bool lexeme_is(lexeme candidate, weft_bytes spelling) {
    return candidate.text.len == spelling.len &&
           (candidate.kind == LEX_WORD || candidate.kind == LEX_SYMBOL) &&
           strncasecmp((const char *)candidate.text.data, (const char *)spelling.data, spelling.len) == 0;
}

weft_bytes lexeme_value(lexeme source, weft_arena *arena) {
    weft_bytes text = source.text;
    bool quoted = source.kind == LEX_STRING || source.kind == LEX_QUOTED;
    if (quoted && text.data[0] == '$')
        return weft_arena_copy(arena, weft_bytes_of(text.data + 2, text.len - 4));

    uint8_t *value = weft_arena_alloc(arena, text.len + 1);
    size_t len = 0;
    for (size_t i = quoted; i < text.len - quoted; i++) {
        value[len++] = source.kind == LEX_WORD ? (uint8_t)tolower(text.data[i]) : text.data[i];
        i += quoted && text.data[i] == text.data[0];
    }
    value[len] = 0;
    return weft_bytes_of(value, len);
}
