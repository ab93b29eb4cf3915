/* Reporting a file that libyaml cannot parse. */
#ifndef CONFIG_SYNTAX_H
#define CONFIG_SYNTAX_H

#include "config/node.h"

#include <yaml.h>

/* Notes the mistake at which `parser` stopped in `text`, with its likely mend. */
void syntax_report(document *doc, weft_bytes text, const yaml_parser_t *parser);

#endif
