/* A user's dynamic templates. They are applied here, since a cluster would go by a field's first value. */
#ifndef HTTP_TEMPLATE_H
#define HTTP_TEMPLATE_H

#include "document.h"

/* The template of `mapping` for the field at a dotted `path`, which would otherwise be `usual`; or NULL. */
const json_t *template_find(const json_t *mapping, const char *path, const json_t *usual);

/* Whether it names a type. If not, that is taken from `usual`. */
bool template_has_type(const json_t *template);

/* The field that it gives, which the caller owns. */
json_t *template_apply(const json_t *template, const char *path, const json_t *usual);

#endif
