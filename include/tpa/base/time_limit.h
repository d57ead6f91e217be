/* The limit on sums of times, for a trace and for a saved report alike. */
#ifndef TPA_BASE_TIME_LIMIT_H
#define TPA_BASE_TIME_LIMIT_H

/* Under a quarter of what int64 nanoseconds hold, so analyses add and subtract such sums without a check. */
enum { TPA_MOST_YEARS = 70 };
#define TPA_LONGEST_SUM_NS (TPA_MOST_YEARS * 365.25 * 24 * 3600 * 1e9)

#endif
