/* Holding a number against its field, digit by digit, since a double has too few. */
#include "number.h"

#include <ctype.h>
#include <float.h>
#include <math.h>

typedef struct numeric_type {
    const char *name;
    double vanishing; /* The greatest number that becomes 0. */
    bool is_integer;
} numeric_type;

static const numeric_type numeric_types[] = {
    {"byte", .is_integer = true},
    {"short", .is_integer = true},
    {"integer", .is_integer = true},
    {"long", .is_integer = true},
    {"unsigned_long", .is_integer = true},
    {"half_float", 0x1p-25},
    {"float", 0x1p-150},
    {"double", 0},
};

static const numeric_type *numeric_type_of(const json_t *field) {
    const char *name = text_at(field, "type");
    for (size_t i = 0; i < WEFT_COUNT(numeric_types); i++)
        if (strcmp(name, numeric_types[i].name) == 0)
            return &numeric_types[i];
    return NULL;
}

/* The power of ten of the last digit that is not 0, or infinity if there is none. */
static double last_place(const char *number) {
    size_t end = strspn(number, "+-.0123456789"), point = strspn(number, "+-0123456789");
    double exponent = tolower((unsigned char)number[end]) == 'e' ? strtod(number + end + 1, NULL) : 0;
    while (end && strchr("+-.0", number[end - 1]))
        end--;
    return end ? exponent + (double)point - (double)end + (end > point) : INFINITY;
}

static const char *harm_to(const char *number, const json_t *field) {
    const numeric_type *type = numeric_type_of(field);
    if (!type)
        return NULL;
    char *end;
    number += strspn(number, " ");
    double size = fabs(strtod(number, &end)), place = last_place(number);
    end += strspn(end, " ");
    if ((*end && *end != '"') || place >= 0)
        return NULL;
    if (!type->is_integer)
        return size > type->vanishing
                   ? NULL
                   : "a number so small that the index's field would take it for 0; map it "
                     "as a keyword";
    /* A cluster cuts off fractions unasked, so only a mapping that says `coerce` means it to. */
    return json_is_true(json_object_get(field, "coerce")) || text_is(field, "coerce", "true")
               ? NULL
               : "a fraction, which the index's integer field would cut off; map it as a double, or with "
                 "coerce: true";
}

/* A cluster reads a number with a point or an exponent as a double, but the same in quotes exactly. */
static bool needs_quotes(const char *json, const json_t *field) {
    const numeric_type *type = numeric_type_of(field);
    return type && type->is_integer && strpbrk(json, ".eE") &&
           fabs(strtod(json, NULL)) >= ldexp(1, DBL_MANT_DIG);
}

const char *number_fit(weft_buf *out, size_t start, const json_t *mapped) {
    const char *json = weft_buf_str(out) + start, *number = json + (*json == '"'), *name;
    const char *harm = harm_to(number, mapped);
    json_t *view;
    json_object_foreach(json_object_get(mapped, "fields"), name, view) {
        harm = harm ? harm : harm_to(number, view);
    }
    if (needs_quotes(json, mapped)) {
        char *digits = weft_allocated(strdup(json));
        out->len = start;
        weft_buf_printf(out, "\"%s\"", digits);
        free(digits);
    }
    return harm;
}
