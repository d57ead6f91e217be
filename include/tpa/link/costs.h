/* Each op's estimated FLOPs and bytes, and the least time that they could take. */
#ifndef TPA_LINK_COSTS_H
#define TPA_LINK_COSTS_H

#include "tpa/cost/cost.h"
#include "tpa/cost/floor.h"

struct tpa_linked;
struct tpa_site_key;
struct tpa_work;

typedef struct {
    tpa_cost cost;
    bool from_inductor;
    bool from_user; /* --formulas */
} tpa_op_cost;

/* On the GPU of the site. */
tpa_floor tpa_floor_of(const struct tpa_linked *linked, const struct tpa_site_key *site, double flop,
                       double bytes);
/* The same for one event, selected or not. */
tpa_floor tpa_floor_of_work(const struct tpa_linked *linked, const struct tpa_work *work, double flop,
                            double bytes);

#endif
