/* The status tables, whichever there are, as metrics and as a verdict on the host's health. */
#ifndef METRICS_REPORT_H
#define METRICS_REPORT_H

#include <weft/plugin.h>

/* Appends Prometheus's text format. A table that cannot be read shows in weft_table_readable. */
weft_status report_metrics(weft_buf *out, weft_error *error);

/* Appends a line for each thing that needs a person, and nothing if all is well. */
weft_status report_problems(weft_buf *out, weft_error *error);

#endif
