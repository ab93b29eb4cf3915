/* Counts of what the server has done, shown as weft.requests, weft.latency and weft.clients. The loop
 * writes them and any thread reads them. */
#ifndef HOST_WIRE_TRAFFIC_H
#define HOST_WIRE_TRAFFIC_H

#include "host/wire/frame_job.h"

typedef enum traffic_figure {
    TRAFFIC_CONNECTIONS,
    TRAFFIC_IN_FLIGHT,
    TRAFFIC_REQUEST_BYTES,
    TRAFFIC_REFUSED_CONNECTIONS,
    TRAFFIC_REFUSED_FRAMES,
    TRAFFIC_FIGURES,
} traffic_figure;

void traffic_add(traffic_figure figure, int64_t change);
int64_t traffic_get(traffic_figure figure);

/* Status has a problem while more connections than this are open. */
void traffic_set_connection_limit(int64_t limit);

/* Counts a job that is answered at `now`, by uv_hrtime. */
void traffic_record(const frame_job *done, uint64_t now);

void traffic_add_status_tables(void);

#endif
