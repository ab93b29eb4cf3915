/* The weaver: builds each generation from the YAML, swaps it in, and retires the one before. */
#ifndef HOOKS_WEAVER_H
#define HOOKS_WEAVER_H

#include "hooks/generation.h"

/* Between these no reload stops tasks, starts an instance or swaps. Many threads can hold at once. */
void weaver_hold(void);
void weaver_unhold(void);

#endif
