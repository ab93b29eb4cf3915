/* Keeps the host's time to the nodes'. Timestamps and times of expiry outlast the host that made them, so a
 * wrong clock would go on hiding later writes after it had gone. */
#ifndef HOST_ENGINE_CASSANDRA_DRIVER_CLUSTER_CLOCK_H
#define HOST_ENGINE_CASSANDRA_DRIVER_CLUSTER_CLOCK_H

/* Reads the nodes' time before it returns, and from then on in the background. */
void cluster_clock_start(void);
void cluster_clock_stop(void);

#endif
