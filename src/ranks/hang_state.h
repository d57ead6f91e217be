/* Where each rank of a hung job stands. hang.c works it out, and hang_tables.c writes it down. */
#ifndef TPA_RANKS_HANG_STATE_H
#define TPA_RANKS_HANG_STATE_H

#include "tpa/base/map.h"
#include "tpa/ranks/hang.h"

typedef enum {
    TPA_NO_FAULT,
    TPA_NEVER_ARRIVED,
    TPA_OTHER_COLLECTIVE,
    TPA_OTHER_SIZE,
    TPA_OTHER_TYPE,
    TPA_STUCK,
    TPA_OTHER_ORDER,
    TPA_NO_DUMP_LEFT,
} tpa_hang_cause;

typedef struct {
    uint32_t rank;
    int64_t last;       /* its highest sequence number; -1 for none */
    int64_t first_open; /* its lowest from the call that blocks it on; INT64_MAX for none */
} tpa_group_member;

typedef struct {
    TPA_VEC(tpa_group_member) members;
    int64_t first, last; /* of all sequence numbers; the last is -1 for none */
    int64_t all_reached; /* the highest that no member is known to lack */
    int64_t mismatch;    /* the lowest at which members differ; INT64_MAX for none */
    bool lacks_a_member;
} tpa_group_state;

/* A collective or a transfer in which ranks are blocked. */
typedef struct {
    const tpa_logged_call *call;
    tpa_indices blocked;
    tpa_integers awaited; /* in rising order */
    bool someone_passed;
} tpa_hang_site;

typedef struct {
    const tpa_logged_call *blocked_in; /* NULL when it waits for nobody */
    uint32_t site;                     /* of that call, plus one */
    uint32_t awaited_at;               /* the site that tells most about its absence, plus one */
    tpa_hang_cause cause;
    const tpa_logged_call *odd_call, *usual_call; /* of a mismatch */
} tpa_rank_state;

typedef struct {
    const tpa_call_log *log;
    tpa_arena *arena;
    tpa_group_state *groups;
    tpa_rank_state *ranks;
    tpa_map memberships; /* from a group and a rank to the member, plus one */
    TPA_VEC(tpa_hang_site) sites;
} tpa_hang;

static inline const tpa_call_form *tpa_form_in(const tpa_hang *h, const tpa_logged_call *call)
{
    return &h->log->forms.items[call->form];
}

void tpa_add_hang_tables(const tpa_hang *h, tpa_report *report);
void tpa_add_dumped_groups(const tpa_hang *h, tpa_report *report);

#endif
