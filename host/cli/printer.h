/* Printing results on the standard output, as tables or as one JSON array of rows. */
#ifndef HOST_CLI_PRINTER_H
#define HOST_CLI_PRINTER_H

#include "host/cli/remote.h"

/* Starts as {0}, but for its first two fields. */
typedef struct printer {
    bool json;
    bool counts_rows; /* A table ends with "(2 rows)", and is printed even without any. */

    bool flagged; /* By a command. */
    size_t tables, rows, json_rows;
    size_t *widths; /* Of the open table. They only grow, so a long result need not be kept. */
    size_t column_count;
} printer;

/* Prints a page of the present result. */
void printer_add(printer *self, const remote_rows *page);
void printer_end_result(printer *self);

/* Runs a statement, and prints each page as it comes. A command's progress shows on a terminal. */
weft_status printer_run(printer *self, remote *host, weft_bytes text, weft_error *error);

/* Ends the JSON array. */
void printer_close(printer *self);

/* Prints text and a newline. Control characters other than newlines are escaped. */
void print_lines(FILE *out, weft_bytes text);

#endif
