/* What the fuzz targets share: a host without a server, on a temporary data folder. It has the keyspace
 * `f`, in which the table `t` has a column of every sort and some rows. */
#ifndef TESTS_FUZZ_SANDBOX_H
#define TESTS_FUZZ_SANDBOX_H

#include "host/cql/cql.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A finding, whatever NDEBUG says. */
#define REQUIRE(condition) ((condition) ? (void)0 : sandbox_fail(#condition))
_Noreturn void sandbox_fail(const char *what);

/* A folder that is removed at exit. */
const char *sandbox_folder(void);

/* Opens the host the first time, and puts its schema back if the last input changed it. */
void sandbox_ready(void);

/* Runs a statement as an admin. Sets `*next`, unless that is NULL, to the paging state that it gives. */
weft_status sandbox_run(client_request asked, weft_buf *next);

#endif
