/* Inflates gzip members, with ISA-L where the build has it, and else with zlib.
 *
 * Inflating is the one part of reading that a single thread must do, and the checksum is a quarter of it. So
 * with ISA-L, the thread that asked for the bytes sums them afterwards, while another already inflates. */
#ifndef TPA_READ_INFLATER_H
#define TPA_READ_INFLATER_H

#include "tpa/read/source.h"

typedef struct tpa_inflater tpa_inflater;

typedef enum { TPA_MEMBER_GOES_ON, TPA_MEMBER_ENDED, TPA_MEMBER_BROKEN } tpa_member_state;

/* Bytes that are used up from the front. */
typedef struct {
    unsigned char *next;
    size_t left;
} tpa_byte_queue;

tpa_inflater *tpa_inflater_new(tpa_arena *arena, bool with_zlib);
void tpa_inflater_free(tpa_inflater *inflater);
void tpa_inflater_start_member(tpa_inflater *inflater);
/* Goes on until the member, the input or the room ends. One thread at a time. `unsummed` must end where
 * `room` starts, and does so again afterwards. Its turn counts the calls of tpa_inflater_sum that come before
 * its own. */
tpa_member_state tpa_inflate(tpa_inflater *inflater, tpa_byte_queue *input, tpa_byte_queue *room,
                             tpa_unsummed *unsummed);
/* Its state between two reads, of which the second has this turn. NULL where zlib inflates. */
void *tpa_inflater_save(tpa_inflater *inflater, tpa_arena *arena, size_t turn);
void tpa_inflater_restore(tpa_inflater *inflater, const void *saved, size_t turn);
/* Once for each turn, from any thread. */
void tpa_inflater_sum(tpa_inflater *inflater, tpa_unsummed unsummed);

#endif
