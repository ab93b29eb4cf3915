/* What is woven where: the status tables weft.plugins and weft.join_points. */
#ifndef HOOKS_STATUS_H
#define HOOKS_STATUS_H

#include <weft/command.h>

extern const weft_status_table plugins_table, join_points_table;

#endif
