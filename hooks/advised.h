/* The advice that a generation's entries ask for, whether or not they run on this host. */
#ifndef HOOKS_ADVISED_H
#define HOOKS_ADVISED_H

#include "hooks/generation.h"

/* Visits each piece of typed advice, each stand-in, and a guard's around advice on the host's own calls. Only
 * `owner`, `pointcut`, `at` and `flags` are to be used. */
void generation_each_advice(const generation *held, void (*visit)(void *context, const advice *each),
                            void *context);

#endif
