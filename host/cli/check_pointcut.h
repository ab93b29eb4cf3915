/* Holding a pointcut against the schema: with a misspelt name, advice would silently never run. */
#ifndef HOST_CLI_CHECK_POINTCUT_H
#define HOST_CLI_CHECK_POINTCUT_H

#include "hooks/generation.h"

/* Doubts each pattern that matches no table, and each column that none of the selected tables has. */
void check_pointcut(const pointcut *cut, const weft_node *node);

#endif
