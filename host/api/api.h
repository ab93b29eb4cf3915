/* The host's side of the plugin ABI: one function table for each object of <weft/api.h>. */
#ifndef HOST_API_API_H
#define HOST_API_API_H

#include "hooks/weaver.h"

extern const weft_api host_api;

/* Those of hooks/ and config/ are declared by the weaver. */
extern const struct weft_type_api type_api;
extern const struct weft_value_api value_api;
extern const struct weft_table_api table_api;
extern const struct weft_column_api column_api;
extern const struct weft_row_api row_api;
extern const struct weft_view_api view_api;
extern const struct weft_advise_api advise_api;
extern const struct weft_mutation_api mutation_api;
extern const struct weft_change_api change_api;
extern const struct weft_ddl_api ddl_api;
extern const struct weft_expr_api expr_api;
extern const struct weft_query_api query_api;
extern const struct weft_batch_api batch_api;
extern const struct weft_derived_api derived_api;
extern const struct weft_state_api state_api;
extern const struct weft_log_api log_api;
extern const struct weft_watch_api watch_api;
extern const struct weft_backfill_api backfill_api;
extern const struct weft_command_api command_api;
extern const struct weft_output_api output_api;

#endif
