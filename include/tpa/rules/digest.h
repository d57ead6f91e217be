/* Tells whether two reports were made with the same rules, datasheet or formulas. */
#ifndef TPA_RULES_DIGEST_H
#define TPA_RULES_DIGEST_H

#include <stdint.h>

/* CRC-32 over the cells of the rows, in order, so the same on every machine and in every release. A file's
 * name, delimiter, comments and order of columns do not count. 0 when there are no rows. */
typedef struct {
    uint32_t user, built_in;
} tpa_digest;

#endif
