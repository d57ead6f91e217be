/* Sums of some of each side's GPU events. */
#include "differ.h"

#include <math.h>

void tpa_merge_cause(tpa_cause *into, const tpa_cause *part)
{
    for (int side = 0; side < 2; side++) {
        into->amounts.counts[side] += part->amounts.counts[side];
        into->amounts.times[side] += part->amounts.times[side];
        into->amounts.overlaps[side] += part->amounts.overlaps[side];
        into->amounts.step_times[side] += part->amounts.step_times[side];
        into->amounts.modelled[side] += part->amounts.modelled[side];
        into->amounts.attainable[side] += part->amounts.attainable[side];
        into->amounts.flop[side] += part->amounts.flop[side];
        into->amounts.bytes[side] += part->amounts.bytes[side];
    }
    into->by_launches += part->by_launches;
    into->by_calls += part->by_calls;
    if (part->heaviest < into->heaviest)
        return;
    into->heaviest = part->heaviest;
    into->op = part->op;
    into->category = part->category;
}

/* 0 where the cell is unknown, or the table lacks the column. */
static double amount_in(tpa_row row, const char *key)
{
    return tpa_has_column(row, key) ? fmax(0, tpa_get_real_by_key(row, key)) : 0;
}

void tpa_add_amounts(const tpa_differ *d, tpa_amounts *amounts, int side, tpa_row row)
{
    double divisor = d->sides[side].divisor, time = amount_in(row, "time_us");
    amounts->counts[side] += amount_in(row, "count") / divisor;
    amounts->times[side] += time / divisor;
    amounts->step_times[side] += amount_in(row, "step_time_us");
    if (d->knows_overlaps)
        amounts->overlaps[side] +=
            (tpa_has_column(row, "exclusive_us") ? time - amount_in(row, "exclusive_us")
                                                 : amount_in(row, "overlap_us")) /
            divisor;
    if (!(amount_in(row, "attainable_us") > 0))
        return;
    amounts->attainable[side] += amount_in(row, "attainable_us") / divisor;
    amounts->modelled[side] += amount_in(row, "modelled_time_us") / divisor;
    amounts->flop[side] += amount_in(row, "flop") / divisor;
    amounts->bytes[side] += amount_in(row, "bytes") / divisor;
}

tpa_amounts tpa_amounts_under(const tpa_differ *d, tpa_field_id field, const char *text)
{
    tpa_amounts amounts = {0};
    for (int side = 0; side < 2; side++) {
        const tpa_table *places = tpa_table_in(d->sides[side].report, PLACES_TABLE);
        for (size_t i = 0; i < tpa_row_count(places); i++)
            if (tpa_equal(tpa_get_text(tpa_row_at(places, i), field), text))
                tpa_add_amounts(d, &amounts, side, tpa_row_at(places, i));
    }
    return amounts;
}

void tpa_add_to_cause(const tpa_differ *d, tpa_cause *cause, const tpa_diff_place *place)
{
    tpa_cause part = {.op = tpa_is_no_op(place->op) ? NULL : place->op, .category = place->category};
    tpa_add_amounts(d, &part.amounts, place->side, place->row);
    part.heaviest = part.amounts.times[place->side];
    tpa_merge_cause(cause, &part);
}
