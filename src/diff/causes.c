/* The changes in GPU time, each told once: replacements, algorithms that an op swapped, and single kernels.
 */
#include "differ.h"

#include "tpa/table/fields.h"

#include <math.h>

enum { MOST_CAUSES = 5 };
/* Counts that differ by less are equal, as the ends of two windows never cut the same calls. */
static const double count_tolerance = 0.02;

static const tpa_column cause_columns[] = {
    {"order", TPA_INTEGER, TPA_KEY, 0, "Largest first"},
    {"cause", TPA_TEXT, TPA_SAME, TPA_BRIEF, "The kernel, or the pair of kernels"},
    {"change", TPA_TEXT, TPA_SAME, TPA_BRIEF,
     "replaced, swapped, more calls, fewer calls, more launches, fewer launches, slower, faster, new or "
     "gone"},
    TPA_DELTA_COLUMNS,
    {"exclusive_delta_us", TPA_TIME, TPA_SUM, TPA_BRIEF | TPA_SIGNED,
     "The same with kernels that overlap on a stream counted once; empty where none do"},
    TPA_HARDWARE_COLUMNS,
    {"op", TPA_TEXT, TPA_SAME, 0, "The op under which it takes most time"},
    {"category", TPA_TEXT, TPA_SAME, 0, "Its category there"},
};

const tpa_schema tpa_causes_schema = {"causes",
                                      "Causes",
                                      "The five largest changes in GPU time, and the rest",
                                      TPA_COLUMNS(cause_columns),
                                      TPA_ASCENDING | TPA_BUDGET,
                                      .brief_rows = MOST_CAUSES + 1};

/* What launches kernels: an op, or where there is none, the work of one category. */
typedef struct {
    double launches[2], calls[2];
    uint32_t largest[2]; /* the uses whose count fell and rose with most time, plus one */
    tpa_cause swap;
    uint32_t replacement; /* the heaviest cause that replaces a kernel of it, plus one */
} launcher;

/* A kernel under a launcher. */
typedef struct {
    uint32_t launcher, kernel;
    tpa_cause sums;
} kernel_use;

typedef struct {
    tpa_differ *d;
    tpa_pool *launcher_names;
    TPA_VEC(launcher) launchers;
    TPA_VEC(kernel_use) uses;
} cause_finder;

/* 1 for more in B, -1 for fewer, 0 for as many. */
static int trend_of(const double counts[2])
{
    return fabs(counts[1] - counts[0]) <= count_tolerance * counts[0] ? 0 : TPA_ORDER(counts[1], counts[0]);
}

static void gather_uses(cause_finder *f)
{
    tpa_arena *arena = f->d->arena;
    tpa_pool *keys = tpa_pool_new(arena);
    TPA_EACH (place, f->d->unpaired) {
        bool is_op = !tpa_is_no_op(place->op);
        const char *name = is_op ? tpa_canonical_name(arena, place->op)
                                 : tpa_format(arena, "(%s", place->category ? place->category : "");
        const char *kernel = tpa_canonical_name(arena, place->kernel);
        uint32_t key[] = {tpa_intern_string(f->launcher_names, name) - 1,
                          tpa_pool_find(f->d->kernel_names, kernel, strlen(kernel))};
        if (key[0] >= f->launchers.count)
            TPA_PUSH(arena, f->launchers, (launcher){0});
        uint32_t index = TPA_GROUP(keys, key);
        if (index >= f->uses.count)
            TPA_PUSH(
                arena, f->uses,
                (kernel_use){key[0],
                             key[1],
                             {.name = tpa_short_name_in_diff(f->d, place->kernel), .kernel = place->kernel}});
        tpa_add_to_cause(f->d, &f->uses.items[index].sums, place);
    }
    TPA_EACH (use, f->uses)
        for (int side = 0; side < 2; side++)
            f->launchers.items[use->launcher].launches[side] += use->sums.amounts.counts[side];
}

/* Gives the ops that have none yet their calls on a side, from one of its tables. */
static void count_calls(cause_finder *f, int side, tpa_field_id name_field, tpa_field_id calls_field)
{
    const tpa_table *table = tpa_table_in(f->d->sides[side].report, tpa_table_of_field(name_field));
    double *calls = TPA_NEW(f->d->arena, double, f->launchers.count + 1);
    for (size_t i = 0; i < tpa_row_count(table); i++) {
        const char *name = tpa_canonical_name(f->d->arena, tpa_get_text(tpa_row_at(table, i), name_field));
        if (!tpa_is_no_op(name))
            calls[tpa_pool_find(f->launcher_names, name, strlen(name))] +=
                (double)tpa_get(tpa_row_at(table, i), calls_field);
    }
    for (size_t i = 0; i < f->launchers.count; i++)
        if (f->launchers.items[i].calls[side] == 0)
            f->launchers.items[i].calls[side] = calls[i + 1] / f->d->sides[side].divisor;
}

static int call_trend(const launcher *own)
{
    return trend_of(own->calls[0] > 0 && own->calls[1] > 0 ? own->calls : own->launches);
}

static double change_in_time(const kernel_use *use)
{
    return fabs(use->sums.amounts.times[1] - use->sums.amounts.times[0]);
}

/* Where the same calls run one kernel less often and another more often, a library chose another algorithm.
 */
static void find_swaps(cause_finder *f)
{
    for (uint32_t i = 0; i < f->uses.count; i++) {
        const kernel_use *use = &f->uses.items[i];
        launcher *own = &f->launchers.items[use->launcher];
        int trend = trend_of(use->sums.amounts.counts);
        uint32_t *largest = &own->largest[trend > 0];
        if (trend && !call_trend(own) &&
            (!*largest || change_in_time(use) > change_in_time(&f->uses.items[*largest - 1])))
            *largest = i + 1;
    }
}

static void find_replacements(cause_finder *f)
{
    for (uint32_t i = 0; i < f->d->causes.count; i++) {
        const tpa_cause *cause = &f->d->causes.items[i];
        const char *op = tpa_canonical_name(f->d->arena, cause->op);
        uint32_t id = op ? tpa_pool_find(f->launcher_names, op, strlen(op)) : 0;
        uint32_t *known = id ? &f->launchers.items[id - 1].replacement : NULL;
        if (known && (!*known || cause->heaviest > f->d->causes.items[*known - 1].heaviest))
            *known = i + 1;
    }
}

/* The swap or replacement that explains why the same calls run a kernel more or less often; NULL for none. */
static tpa_cause *exchange_of(cause_finder *f, const kernel_use *use)
{
    launcher *own = &f->launchers.items[use->launcher];
    if (!trend_of(use->sums.amounts.counts) || call_trend(own))
        return NULL;
    if (own->largest[0] && own->largest[1])
        return &own->swap;
    tpa_cause *replacement = own->replacement ? &f->d->causes.items[own->replacement - 1] : NULL;
    return replacement && tpa_equal(replacement->category, use->sums.category) ? replacement : NULL;
}

static void put_count_effect(kernel_use *use, const launcher *own)
{
    const tpa_amounts *amounts = &use->sums.amounts;
    use->sums.by_launches = amounts->counts[0] > 0
                                ? (amounts->counts[1] / amounts->counts[0] - 1) * amounts->times[0]
                                : amounts->times[1];
    if (call_trend(own) == TPA_ORDER(amounts->counts[1], amounts->counts[0]))
        use->sums.by_calls = use->sums.by_launches;
}

static void add_swaps_and_kernels(cause_finder *f)
{
    tpa_differ *d = f->d;
    tpa_cause *by_kernel = TPA_NEW(d->arena, tpa_cause, tpa_pool_count(d->kernel_names));
    TPA_EACH (use, f->uses) {
        tpa_cause *exchange = exchange_of(f, use);
        if (exchange) {
            tpa_merge_cause(exchange, &use->sums);
            continue;
        }
        put_count_effect(use, &f->launchers.items[use->launcher]);
        tpa_merge_cause(&by_kernel[use->kernel], &use->sums);
        by_kernel[use->kernel].name = use->sums.name;
        by_kernel[use->kernel].kernel = use->sums.kernel;
    }
    TPA_EACH (own, f->launchers) {
        if (!own->largest[0] || !own->largest[1])
            continue;
        own->swap.name = tpa_format(d->arena, "%s -> %s", f->uses.items[own->largest[0] - 1].sums.name,
                                    f->uses.items[own->largest[1] - 1].sums.name);
        own->swap.change = "swapped";
        TPA_PUSH(d->arena, d->causes, own->swap);
    }
    for (uint32_t i = 0; i < tpa_pool_count(d->kernel_names); i++)
        if (by_kernel[i].name)
            TPA_PUSH(d->arena, d->causes, by_kernel[i]);
}

static const char *change_of(tpa_cause *cause)
{
    const double *times = cause->amounts.times;
    double delta = times[1] - times[0];
    if (times[0] == 0 || times[1] == 0) {
        cause->by_calls = 0;
        return times[0] == 0 ? "new" : "gone";
    }
    if (fabs(cause->by_calls) > fabs(delta - cause->by_calls))
        return cause->by_calls > 0 ? "more calls" : "fewer calls";
    if (fabs(cause->by_launches) > fabs(delta - cause->by_launches))
        return cause->by_launches > 0 ? "more launches" : "fewer launches";
    return tpa_exclusive_delta(&cause->amounts) > 0 ? "slower" : "faster";
}

static int largest_first(const void *a, const void *b, const void *context)
{
    const tpa_cause *x = a, *y = b;
    (void)context;
    return TPA_ORDER(fabs(tpa_exclusive_delta(&y->amounts)), fabs(tpa_exclusive_delta(&x->amounts)));
}

static tpa_row begin_row(const tpa_differ *d, const tpa_cause *cause)
{
    tpa_table *table = tpa_report_table(d->report, &tpa_causes_schema);
    tpa_row row = tpa_row_begin(table);
    const tpa_amounts *amounts = &cause->amounts;
    tpa_put(row, "order", (int64_t)table->row_count);
    tpa_put_text(row, "cause", cause->name);
    tpa_put_text(row, "change", cause->change);
    tpa_put(row, "a_time_us", llround(amounts->times[0]));
    tpa_put(row, "b_time_us", llround(amounts->times[1]));
    tpa_put(row, "delta_us", llround(amounts->times[1]) - llround(amounts->times[0]));
    if (d->total.amounts.overlaps[0] > 0 || d->total.amounts.overlaps[1] > 0)
        tpa_put_real(row, "exclusive_delta_us", tpa_exclusive_delta(amounts));
    tpa_put_text(row, "op", cause->op);
    tpa_put_text(row, "category", cause->category);
    return row;
}

static void add_table(const tpa_differ *d)
{
    tpa_cause rest = {"(everything else)", .amounts = d->total.amounts};
    rest.amounts.times[0] = tpa_get_real(tpa_summary(d->report), SUMMARY_A_GPU_TIME_US);
    rest.amounts.times[1] = tpa_get_real(tpa_summary(d->report), SUMMARY_B_GPU_TIME_US);
    size_t count = 0;
    for (; count < d->causes.count && count < MOST_CAUSES; count++) {
        const tpa_cause *cause = &d->causes.items[count];
        if (!llround(tpa_exclusive_delta(&cause->amounts)))
            break;
        tpa_split_delta(d, tpa_row_commit(begin_row(d, cause)), &cause->amounts, cause->category);
        for (int side = 0; side < 2; side++) {
            rest.amounts.times[side] -= round(cause->amounts.times[side]);
            rest.amounts.overlaps[side] -= cause->amounts.overlaps[side];
        }
    }
    if (count)
        tpa_row_commit(begin_row(d, &rest));
}

void tpa_find_causes(tpa_differ *d)
{
    cause_finder f = {d, tpa_pool_new(d->arena)};
    gather_uses(&f);
    for (int side = 0; side < 2; side++) {
        count_calls(&f, side, OP_SHAPES_NAME, OP_SHAPES_COUNT);
        count_calls(&f, side, OPS_NAME, OPS_CALLS);
    }
    find_swaps(&f);
    find_replacements(&f);
    add_swaps_and_kernels(&f);
    TPA_EACH (cause, d->causes) {
        if (!cause->change)
            cause->change = change_of(cause);
        tpa_merge_cause(&d->total, cause);
    }
    TPA_SORT(d->causes, largest_first, NULL);
    add_table(d);
}
