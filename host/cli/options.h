/* Parsing a command's options, and describing them. */
#ifndef HOST_CLI_OPTIONS_H
#define HOST_CLI_OPTIONS_H

#include "host/cli/cli.h"

/* Sorts `words`, which end with NULL, into the call's options and arguments. Every command has --help.
 * With `lenient`, an unknown option is an argument. */
weft_status options_parse(const cli_command *command, char **words, bool lenient, cli_call *call,
                          weft_error *error);

void options_print_help(const cli_command *command);

#endif
