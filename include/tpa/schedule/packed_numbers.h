/* Signed numbers as text, for a report's state. Each is written from its lowest bits up, five to a digit of
 * base64, whose sixth bit says that more follow. The lowest bit of all is the sign. */
#ifndef TPA_SCHEDULE_PACKED_NUMBERS_H
#define TPA_SCHEDULE_PACKED_NUMBERS_H

#include "tpa/base/text.h"

/* Nanoseconds: 18 years. Sums of a few such times, and of an origin, stay within 64 bits. */
#define TPA_LONGEST_PACKED_TIME (INT64_C(1) << 59)

void tpa_pack_number(tpa_text *text, int64_t value);

/* The text may have been edited, so every number is checked. After a failure all are 0. */
typedef struct {
    const char *at, *end;
    bool failed;
} tpa_unpacker;

/* `text` may be NULL. */
tpa_unpacker tpa_unpacker_of(const char *text);
int64_t tpa_unpack_number(tpa_unpacker *from);
int64_t tpa_checked(tpa_unpacker *from, int64_t value, int64_t least, int64_t most);
int64_t tpa_unpack_within(tpa_unpacker *from, int64_t least, int64_t most);
int64_t tpa_unpack_time(tpa_unpacker *from);
/* Of items that follow, each of which takes a digit at least. */
int64_t tpa_unpack_count(tpa_unpacker *from);

#endif
