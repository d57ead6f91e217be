/* How many query-key pairs attention computes, by its mask and by a serving step's sums of lengths. */
#include "formulas.h"

#include <math.h>

/* The integral from 0 to x of a ramp that rises from 0 and levels off at `keys`. */
static double ramp_integral(double x, double keys)
{
    double rising = fmin(fmax(x, 0), keys);
    return rising * rising / 2 + fmax(x - keys, 0) * keys;
}

double tpa_area_before(double queries, double keys, double offset)
{
    offset = fmin(fmax(offset, -queries), keys);
    return ramp_integral(queries + offset, keys) - ramp_integral(offset, keys);
}

/* Works out the sums that a marker left out from those that it gave. */
static tpa_length_sums completed(tpa_length_sums sums)
{
    double *figures[] = {&sums.requests, &sums.sq, &sums.sk, &sums.sqsq, &sums.sqsk};
    for (size_t i = 0; i < TPA_COUNT(figures); i++)
        *figures[i] = fmax(*figures[i], 0);
    if (sums.sq == 0)
        sums.sq = sqrt(sums.requests * sums.sqsq);
    if (sums.requests == 0 && sums.sqsq > 0)
        sums.requests = fmax(sums.sq * sums.sq / sums.sqsq, 1);
    return sums;
}

bool tpa_attention_extent_of(tpa_length_sums prefill, tpa_length_sums decode, tpa_attention_extent *extent)
{
    prefill = completed(prefill);
    decode = completed(decode);
    *extent = (tpa_attention_extent){prefill.sqsk - prefill.sqsq / 2 + decode.sqsk, prefill.sk + decode.sk,
                                     prefill, decode};
    return extent->area > 0;
}

/* A request's first query reaches back over the window; the keys of its other queries follow. */
static double keys_within(const tpa_length_sums *sums, double window)
{
    return sums->requests > 0 ? fmin(sums->sk, sums->sq + sums->requests * (window - 1)) : sums->sk;
}

static double prefill_area_within(const tpa_length_sums *sums, double window)
{
    double whole = sums->sqsk - sums->sqsq / 2;
    if (sums->requests == 0 || sums->sq == 0)
        return whole;
    /* Weighted by their queries, which keeps the whole area right when the window hides nothing. */
    double queries = sums->sqsq / sums->sq, keys = sums->sqsk / sums->sq;
    if (queries == 0)
        return whole;
    return whole - sums->sq / queries * tpa_area_before(queries, keys, keys - queries - window);
}

tpa_attention_extent tpa_attention_extent_within(const tpa_attention_extent *extent, double window)
{
    tpa_attention_extent within = *extent;
    if (extent->decode.sq > 0)
        within.decode.sqsk = fmin(extent->decode.sqsk, extent->decode.sq * window);
    within.area = prefill_area_within(&extent->prefill, window) + within.decode.sqsk;
    within.key_tokens = keys_within(&extent->prefill, window) + keys_within(&extent->decode, window);
    return within;
}
