/* Running work on several threads. */
#ifndef TPA_PARALLEL_H
#define TPA_PARALLEL_H

#include <stddef.h>

/* Processors that this process may use. */
int tpa_processor_count(void);

/* Calls job(context, i) for each i below count, starting them in order, on up to `threads` threads
 * of which the caller's is one. A job may wait for earlier jobs, never for later ones. */
void tpa_parallel(size_t count, int threads, void (*job)(void *context, size_t index), void *context);

#endif
