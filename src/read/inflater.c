#include "inflater.h"

#include <zlib.h>
#ifdef TPA_HAVE_ISAL
#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#endif

/* zlib's way to ask for the largest window, with a gzip wrapper. */
enum { GZIP_WINDOW = 15 + 16 };

struct tpa_inflater {
    z_stream zlib;
    struct inflate_state *isal; /* NULL when zlib inflates */
    tpa_turns summing;          /* guards the checksum */
    uint32_t checksum;          /* of the member's bytes in earlier turns */
};

tpa_inflater *tpa_inflater_new(tpa_arena *arena, bool with_zlib)
{
    tpa_inflater *inflater = TPA_NEW(arena, tpa_inflater, 1);
    *inflater = (tpa_inflater){.summing = TPA_FIRST_TURN};
    if (inflateInit2(&inflater->zlib, GZIP_WINDOW) != Z_OK)
        tpa_out_of_memory();
#ifdef TPA_HAVE_ISAL
    if (!with_zlib)
        inflater->isal = TPA_NEW(arena, struct inflate_state, 1);
#else
    (void)with_zlib;
#endif
    tpa_inflater_start_member(inflater);
    return inflater;
}

void tpa_inflater_free(tpa_inflater *inflater)
{
    inflateEnd(&inflater->zlib);
}

void tpa_inflater_start_member(tpa_inflater *inflater)
{
#ifdef TPA_HAVE_ISAL
    if (inflater->isal) {
        isal_inflate_init(inflater->isal);
        inflater->isal->crc_flag = ISAL_GZIP;
        return;
    }
#endif
    inflateReset(&inflater->zlib);
}

/* Waits for the turn, and keeps it. */
static void add_to_checksum(tpa_inflater *inflater, tpa_unsummed unsummed)
{
    tpa_await_turn(&inflater->summing, unsummed.turn);
#ifdef TPA_HAVE_ISAL
    if (unsummed.length)
        inflater->checksum = crc32_gzip_refl(inflater->checksum, unsummed.bytes, unsummed.length);
#endif
}

void tpa_inflater_sum(tpa_inflater *inflater, tpa_unsummed unsummed)
{
    add_to_checksum(inflater, unsummed);
    tpa_pass_turn(&inflater->summing);
}

#ifdef TPA_HAVE_ISAL
/* ISA-L reads a member's header and judges its trailer. In between it is told that the data is bare deflate,
 * which it does not sum. */
static tpa_member_state inflate_with_isal(tpa_inflater *inflater, tpa_byte_queue *input, tpa_byte_queue *room,
                                          tpa_unsummed *unsummed)
{
    struct inflate_state *isal = inflater->isal;
    bool is_inside = isal->wrapper_flag && isal->block_state != ISAL_CHECKSUM_CHECK;
    if (is_inside && isal->crc_flag == ISAL_GZIP) {
        tpa_await_turn(&inflater->summing, unsummed->turn);
        inflater->checksum = isal->crc;
        isal->crc_flag = ISAL_DEFLATE;
    }
    isal->next_in = input->next;
    isal->avail_in = (uint32_t)input->left;
    isal->next_out = room->next;
    isal->avail_out = (uint32_t)room->left;
    int status = isal_inflate(isal);
    if (is_inside)
        unsummed->length = (size_t)(isal->next_out - unsummed->bytes);
    if (is_inside && status == ISAL_DECOMP_OK && isal->block_state == ISAL_BLOCK_FINISH) {
        add_to_checksum(inflater, *unsummed);
        isal->crc = inflater->checksum;
        isal->crc_flag = ISAL_GZIP;
        isal->block_state = ISAL_CHECKSUM_CHECK;
        status = isal_inflate(isal);
    }
    if (isal->crc_flag == ISAL_GZIP)
        *unsummed = (tpa_unsummed){isal->next_out, 0, unsummed->turn};
    *input = (tpa_byte_queue){isal->next_in, isal->avail_in};
    *room = (tpa_byte_queue){isal->next_out, isal->avail_out};
    if (status != ISAL_DECOMP_OK)
        return TPA_MEMBER_BROKEN;
    return isal->block_state == ISAL_BLOCK_FINISH ? TPA_MEMBER_ENDED : TPA_MEMBER_GOES_ON;
}
#endif

tpa_member_state tpa_inflate(tpa_inflater *inflater, tpa_byte_queue *input, tpa_byte_queue *room,
                             tpa_unsummed *unsummed)
{
#ifdef TPA_HAVE_ISAL
    if (inflater->isal)
        return inflate_with_isal(inflater, input, room, unsummed);
#endif
    z_stream *zlib = &inflater->zlib;
    zlib->next_in = input->next;
    zlib->avail_in = (uInt)input->left;
    zlib->next_out = room->next;
    zlib->avail_out = (uInt)room->left;
    int status = inflate(zlib, Z_NO_FLUSH);
    *input = (tpa_byte_queue){zlib->next_in, zlib->avail_in};
    *room = (tpa_byte_queue){zlib->next_out, zlib->avail_out};
    unsummed->bytes = room->next;
    if (status == Z_MEM_ERROR)
        tpa_out_of_memory();
    if (status == Z_STREAM_END)
        return TPA_MEMBER_ENDED;
    return status == Z_OK || status == Z_BUF_ERROR ? TPA_MEMBER_GOES_ON : TPA_MEMBER_BROKEN;
}

#ifdef TPA_HAVE_ISAL
/* Between two calls, ISA-L's state holds its window and points at nothing that it needs. */
typedef struct {
    struct inflate_state isal;
    uint32_t checksum;
} saved_state;

void *tpa_inflater_save(tpa_inflater *inflater, tpa_arena *arena, size_t turn)
{
    if (!inflater->isal)
        return NULL;
    tpa_await_turn(&inflater->summing, turn);
    saved_state *saved = TPA_NEW(arena, saved_state, 1);
    saved->isal = *inflater->isal;
    saved->checksum = inflater->checksum;
    return saved;
}

void tpa_inflater_restore(tpa_inflater *inflater, const void *saved, size_t turn)
{
    tpa_await_turn(&inflater->summing, turn);
    *inflater->isal = ((const saved_state *)saved)->isal;
    inflater->checksum = ((const saved_state *)saved)->checksum;
}
#else
void *tpa_inflater_save(tpa_inflater *inflater, tpa_arena *arena, size_t turn)
{
    (void)inflater, (void)arena, (void)turn;
    return NULL;
}

void tpa_inflater_restore(tpa_inflater *inflater, const void *saved, size_t turn)
{
    (void)inflater, (void)saved, (void)turn;
}
#endif
