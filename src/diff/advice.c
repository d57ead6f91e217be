/* What got worse, and what to do about it. All of it is in one unit: a GPU's time in a step, or without steps
 * in the whole selection. */
#include "differ.h"

#include "tpa/analysis/budget.h"
#include "tpa/report/one_step.h"
#include "tpa/table/fields.h"

#include <math.h>

/* Advice is for what grew by this share of A's GPU time, or of its step or critical path. A lone step's waits
 * differ by much for no reason but where the recording began. */
static const double least_kernel_growth = 0.01, least_wait_growth = 0.02, least_lone_wait_growth = 0.25;
/* Where the total did not clearly grow, a kernel must have, by more than clocks and caches explain. */
static const double clear_slowdown = 1.2;
/* However small its share, work is named that slowed this many times as much as the rest did. It must have
 * gained more nanoseconds than one preempted launch does. */
static const double striking_slowdown = 4, least_striking_growth = 10000;
/* The summary's cause stands alone from this share of the change on. */
static const double telling_share = 0.4;
/* Characters up to which a title names further changes: two lines of a terminal. */
enum { LONGEST_TITLE = 200 };

static const tpa_column advice_columns[] = {
    {"title", TPA_TEXT, TPA_KEY, TPA_BRIEF, "What got worse"},
    {"remedy", TPA_TEXT, TPA_SAME, TPA_BRIEF, "What to try"},
    {"delta_us", TPA_TIME, TPA_SUM, TPA_BRIEF | TPA_MEASURE | TPA_SIGNED,
     "By how much, on one GPU; across GPUs, beyond what the hardware explains. Empty for what is worth "
     "fixing in B anyway"},
    {"per", TPA_TEXT, TPA_SAME, 0, "What that is of: a step, or without steps the whole run"},
    {"table", TPA_TEXT, TPA_SAME, 0, "The table that holds the evidence"},
};

const tpa_schema tpa_advice_schema = {
    "advice", "What to do", "What to do about B", TPA_COLUMNS(advice_columns), TPA_PROSE, .brief_rows = 5};

typedef struct {
    const char *key, *table, *text;
} remedy;

/* For work that other kernels now do, by its category. */
static const remedy other_kernels[] = {
    {"attention", "causes",
     "Another attention kernel runs. Compare the attention backends and their versions, and try the others."},
    {"gemm", "causes",
     "The library chose other GEMM kernels. Tune them for these shapes, as PYTORCH_TUNABLEOP_ENABLED=1 or "
     "max-autotune does."},
    {"conv", "causes",
     "The library chose other algorithms. Set torch.backends.cudnn.benchmark, and leave it memory for their "
     "workspace."},
    {"communication", "collective_summary",
     "Other collective kernels run. Compare the library's algorithm and protocol, and the engine's own "
     "all-reduce."},
    {"moe", "causes",
     "Other expert kernels run. Check that this GPU and these sizes have a tuned MoE configuration."},
    {NULL, "causes",
     "Other kernels do this small work. Check that the inputs are as contiguous and aligned as before, or "
     "fuse it."},
};

static const remedy by_change[] = {
    {"more calls", "ops", "--table ops,module_types shows who makes the extra calls."},
    {"more launches", "ops",
     "The same calls launch more kernels. Compare their shapes and layouts with --table op_shapes."},
    {"new", "ops", "--table ops shows what launches it."},
    {NULL, "op_shapes", "Compare shapes (--table op_shapes); if they agree, check clocks and other streams."},
};

static const remedy slower_copies = {
    NULL, "copies",
    "Compare their sizes and rates with --table copies. Pin the host's memory, and check what else uses it."};
static const remedy slower_collectives = {
    NULL, "collective_summary",
    "Their time includes waiting for peers: see --table collective_summary,ranks."};
static const remedy misordered_replays = {
    NULL, "graphs",
    "Only their total is right. Record a step without graphs to see which kernels are slower."};
static const remedy striking_work = {
    NULL, "ops", "It is small, but may not stay so. Compare its inputs and kernels with tpa inspect."};

static const struct {
    tpa_budget_part part;
    const char *path_class, *title;
    remedy remedy;
} waits[] = {
    {TPA_BUDGET_DATA_LOADING,
     "data_loading",
     "data loading",
     {NULL, "critical_path", "Restore the data loader's workers and prefetching."}},
    {TPA_BUDGET_HOST, "host", "the host", {NULL, "cpu_ops", "See --table cpu_ops,syncs,runtime_calls."}},
    {TPA_BUDGET_BETWEEN_STEPS,
     "",
     "the host between steps",
     {NULL, "between_steps", "See --table between_steps, and compare the engine's scheduling options."}},
    {TPA_BUDGET_COMMUNICATION,
     "gpu_communication",
     "communication",
     {NULL, "collective_summary", "See --table collective_summary, and look for a straggler."}},
};

typedef struct {
    const char *title, *op;
    const remedy *remedy;
    double delta;
} item;

/* Some GPU work in the advice's unit, with overlap counted once. */
typedef struct {
    double before, after;
    double more_runs;    /* B's launches over A's */
    double total_growth; /* over the whole selection */
    bool is_carried;     /* `before` is what A's work would take on B's GPU */
} work_change;

typedef struct {
    const tpa_differ *d;
    bool by_step;
    bool by_warm_step; /* else by the mean of all steps */
    double units[2];   /* what a side's times are divided by */
    work_change total;
    TPA_VEC(item) items;
} adviser;

static work_change recorded_change(const adviser *a, const tpa_amounts *amounts)
{
    double times[2];
    for (int side = 0; side < 2; side++) {
        double all = amounts->times[side],
               share = a->by_warm_step && all > 0 ? amounts->step_times[side] / all : 1;
        times[side] = (all - amounts->overlaps[side]) * share / a->units[side];
    }
    return (work_change){times[0], times[1], amounts->counts[1] / amounts->counts[0],
                         tpa_exclusive_delta(amounts) * a->d->sides[1].divisor};
}

/* Where that is known, without what the hardware explains. */
static work_change software_change(const adviser *a, const tpa_amounts *amounts, const char *category)
{
    work_change change = recorded_change(a, amounts);
    double factor = tpa_hardware_factor(a->d, amounts, category);
    change.is_carried = tpa_is_across_gpus(a->d) && isfinite(factor);
    if (change.is_carried) {
        change.total_growth -=
            (factor - 1) * (amounts->times[0] - amounts->overlaps[0]) * a->d->sides[0].divisor;
        change.before *= factor;
    }
    return change;
}

static double growth_of(work_change change)
{
    return change.after - change.before;
}

static double slowdown_of(work_change change)
{
    return change.after / change.before;
}

static const remedy *find_remedy(const remedy *list, const char *key)
{
    while (list->key && !tpa_equal(list->key, key))
        list++;
    return list;
}

static const remedy *remedy_for(const tpa_cause *cause)
{
    if (tpa_equal(cause->change, "replaced") || tpa_equal(cause->change, "swapped"))
        return find_remedy(other_kernels, cause->category);
    if (!cause->kernel)
        return &misordered_replays;
    bool is_same_work = tpa_equal(cause->change, "slower") || tpa_equal(cause->change, "faster");
    if (is_same_work && tpa_equal(cause->category, "memory"))
        return &slower_copies;
    if (is_same_work && tpa_equal(cause->category, "communication"))
        return &slower_collectives;
    return find_remedy(by_change, cause->change);
}

static const char *times_phrase(const adviser *a, work_change change)
{
    return tpa_format(a->d->arena, "%.*f times slower%s", slowdown_of(change) < 10, slowdown_of(change),
                      change.is_carried ? " than the GPU explains" : "");
}

/* "attn_fwd (aten::sdpa): 2.0 times slower" */
static const char *describe(const adviser *a, const tpa_cause *cause, work_change change)
{
    const double round_factor = 1.5; /* from here on, a factor says more than the word */
    const char *place = cause->op ? cause->op : cause->category, *how = cause->change;
    bool has_factor =
        isfinite(slowdown_of(change)) && (slowdown_of(change) >= round_factor || change.is_carried);
    if (has_factor && (tpa_equal(how, "slower") || tpa_equal(how, "faster")))
        how = times_phrase(a, change);
    else if (has_factor && !cause->kernel)
        how = tpa_format(a->d->arena, "%s, %s", how, times_phrase(a, change));
    if (tpa_is_across_gpus(a->d) && !change.is_carried)
        how = tpa_format(a->d->arena, "%s, the hardware's part included", how);
    return place ? tpa_format(a->d->arena, "%s (%s): %s", cause->name, place, how)
                 : tpa_format(a->d->arena, "%s: %s", cause->name, how);
}

static bool is_striking(const adviser *a, work_change change)
{
    return isfinite(slowdown_of(change)) && change.total_growth >= least_striking_growth &&
           slowdown_of(change) >= striking_slowdown * fmax(1, change.more_runs) *
                                      (change.is_carried ? 1 : fmax(1, slowdown_of(a->total)));
}

static bool is_large(const adviser *a, const tpa_cause *cause, work_change change)
{
    const tpa_differ *d = a->d;
    if (!(growth_of(change) >
          least_kernel_growth * fmax(a->total.before, change.is_carried ? a->total.after : 0)))
        return false;
    if (change.is_carried)
        return slowdown_of(change) >= clear_slowdown;
    if (growth_of(a->total) > 0 && !tpa_get(tpa_summary(d->report), SUMMARY_WITHIN_NOISE))
        return true;
    /* Work that is new, or runs more often, has then only taken over from other work. */
    tpa_row kernel = tpa_table_lookup(tpa_table_in(d->report, KERNELS_TABLE), KERNELS_NAME, cause->kernel);
    return (!cause->kernel || tpa_equal(cause->change, "slower")) &&
           (a->by_warm_step || !tpa_get_by_key(kernel, "within_noise")) &&
           slowdown_of(change) >= clear_slowdown;
}

/* An op may share its kernel with others that hide it. */
static void advise_on_ops(adviser *a)
{
    tpa_arena *arena = a->d->arena;
    tpa_pool *names = tpa_pool_new(arena);
    TPA_VEC(tpa_cause) ops = {0};
    TPA_EACH (own, a->items)
        if (own->op)
            tpa_intern_string(names, own->op);
    uint32_t first_untold = tpa_pool_count(names);
    for (int side = 0; side < 2; side++) {
        const tpa_table *places = tpa_table_in(a->d->sides[side].report, PLACES_TABLE);
        for (size_t i = 0; i < tpa_row_count(places); i++) {
            tpa_row row = tpa_row_at(places, i);
            const char *op = tpa_get_text(row, PLACES_OP);
            uint32_t id = tpa_is_no_op(op) ? 0 : tpa_intern_string(names, op);
            if (id < first_untold)
                continue;
            if (id - first_untold >= ops.count)
                TPA_PUSH(arena, ops, (tpa_cause){0});
            tpa_add_to_cause(a->d, &ops.items[id - first_untold],
                             &(tpa_diff_place){row, side, NULL, op, tpa_get_text(row, PLACES_CATEGORY)});
        }
    }
    TPA_EACH (op, ops) {
        work_change change = software_change(a, &op->amounts, op->category);
        if (is_striking(a, change))
            TPA_PUSH(arena, a->items,
                     (item){tpa_format(arena, "%s: %s", op->op, times_phrase(a, change)), op->op,
                            &striking_work, growth_of(change)});
    }
}

static void advise_on_kernels(adviser *a)
{
    TPA_EACH (cause, a->d->causes) {
        work_change change = software_change(a, &cause->amounts, cause->category);
        bool has_weight = is_large(a, cause, change);
        if (has_weight || is_striking(a, change))
            TPA_PUSH(a->d->arena, a->items,
                     (item){describe(a, cause, change), cause->op,
                            has_weight ? remedy_for(cause) : &striking_work, growth_of(change)});
    }
    if (!tpa_has_misordered_side(a->d))
        advise_on_ops(a);
}

static const tpa_table *table_of_waits(const adviser *a)
{
    return tpa_table_in(a->d->report, a->by_step ? STEP_BUDGET_TABLE : CRITICAL_PATH_TABLE);
}

static double wait_growth(const adviser *a, size_t wait)
{
    if (a->by_step)
        return tpa_get_real_by_key(
            tpa_table_lookup(table_of_waits(a), STEP_BUDGET_PART, tpa_budget_labels[waits[wait].part].name),
            "delta_us");
    tpa_row row = tpa_table_lookup(table_of_waits(a), CRITICAL_PATH_CLASS, waits[wait].path_class);
    return tpa_get_real_by_key(row, "delta_us") - tpa_tail_of(a->d, 1, row) + tpa_tail_of(a->d, 0, row);
}

static const char *describe_wait(const adviser *a, size_t wait)
{
    return tpa_format(a->d->arena, "%s waits %s for %s", a->by_step ? "A step" : "The run",
                      wait_growth(a, wait) > 0 ? "longer" : "less", waits[wait].title);
}

static bool has_lone_step(const adviser *a)
{
    return a->by_step &&
           (tpa_has_lone_step(a->d->sides[0].report) || tpa_has_lone_step(a->d->sides[1].report));
}

static void advise_on_waits(adviser *a)
{
    if (tpa_get(tpa_summary(a->d->report), SUMMARY_STEP_WITHIN_NOISE))
        return;
    double whole = (double)tpa_sum_by_key(table_of_waits(a), "a_time_us");
    for (size_t i = 0; i < TPA_COUNT(waits); i++) {
        bool is_of_host = waits[i].part == TPA_BUDGET_HOST || waits[i].part == TPA_BUDGET_BETWEEN_STEPS;
        if (wait_growth(a, i) >
            (is_of_host && has_lone_step(a) ? least_lone_wait_growth : least_wait_growth) * whole)
            TPA_PUSH(a->d->arena, a->items,
                     (item){describe_wait(a, i), NULL, &waits[i].remedy, wait_growth(a, i)});
    }
}

static int largest_first(const void *a, const void *b, const void *context)
{
    (void)context;
    return TPA_ORDER(((const item *)b)->delta, ((const item *)a)->delta);
}

/* One row for the first item and all later ones with its remedy, which it marks as told. */
static void add_row(const adviser *a, item *first)
{
    const remedy *shared = first->remedy;
    tpa_text title = {.arena = a->d->arena};
    double delta = 0;
    size_t count = 0, named = 0;
    for (item *own = first; own < a->items.items + a->items.count; own++) {
        if (own->remedy != shared)
            continue;
        if (named == count++ && (!named || title.length + strlen(own->title) <= LONGEST_TITLE)) {
            tpa_append_item(&title, "; ", own->title);
            named++;
        }
        delta += own->delta;
        own->remedy = NULL;
    }
    if (count > named)
        tpa_append_format(&title, "; and %zu more like it", count - named);
    tpa_row row = tpa_row_begin(tpa_report_table(a->d->report, &tpa_advice_schema));
    tpa_put_text(row, "title", title.data);
    tpa_put_text(row, "remedy", shared->text);
    tpa_put_real(row, "delta_us", delta);
    tpa_put_text(row, "per", a->by_step ? "step" : "run");
    tpa_put_text(row, "table", shared->table);
    tpa_row_commit(row);
}

static void add_finding_of_b(const tpa_differ *d)
{
    tpa_row finding = tpa_row_at(tpa_table_in(d->sides[1].report, FINDINGS_TABLE), 0);
    if (!tpa_known(finding, FINDINGS_TITLE))
        return;
    tpa_row row = tpa_row_begin(tpa_report_table(d->report, &tpa_advice_schema));
    tpa_put_text(row, "title",
                 tpa_format(d->arena, "Most worth fixing in %s: %s", d->sides[1].name,
                            tpa_get_text(finding, FINDINGS_TITLE)));
    tpa_put_text(row, "remedy", tpa_get_text(finding, FINDINGS_REMEDY));
    tpa_row_commit(row);
}

/* The largest change in the direction of the whole. */
static void put_cause(const adviser *a)
{
    const tpa_differ *d = a->d;
    bool has_period = a->by_step && !has_lone_step(a);
    double whole =
        has_period ? tpa_get_real(tpa_summary(d->report), SUMMARY_STEP_DELTA_US) : growth_of(a->total);
    item best = {0};
    TPA_EACH (cause, d->causes) {
        work_change change = recorded_change(a, &cause->amounts);
        if (growth_of(change) / whole > best.delta / whole)
            best = (item){describe(a, cause, change), .delta = growth_of(change)};
    }
    for (size_t i = 0; has_period && i < TPA_COUNT(waits); i++)
        if (wait_growth(a, i) / whole > best.delta / whole)
            best = (item){describe_wait(a, i), .delta = wait_growth(a, i)};
    if (best.title && whole != 0)
        tpa_put_text(
            tpa_summary(d->report), "cause",
            tpa_format(d->arena, "%s%s (%s%s%s)",
                       best.delta / whole < telling_share ? "many changes, of which the largest is " : "",
                       best.title, best.delta > 0 ? "+" : "", tpa_format_time(d->arena, best.delta),
                       a->by_step ? " a step" : ""));
}

/* One warm step can stand for a side whose steps are of one phase, and own their work. */
static bool has_typical_step(const tpa_differ *d, int side)
{
    const tpa_report *own = d->sides[side].report;
    return d->total.amounts.step_times[side] > 0 && !tpa_mixes_phases(own) && tpa_steps_own_their_work(own);
}

void tpa_advise_on_diff(const tpa_differ *d)
{
    tpa_row summary = tpa_summary(d->report);
    adviser a = {d, tpa_diffs_steps(d)};
    a.by_warm_step = a.by_step && has_typical_step(d, 0) && has_typical_step(d, 1);
    for (int side = 0; side < 2; side++) {
        const tpa_report *own = d->sides[side].report;
        a.units[side] = (double)tpa_gpus_in(own);
        if (a.by_step && !a.by_warm_step)
            a.units[side] *=
                fmax(1, tpa_get_real(tpa_summary(own), SUMMARY_STEP_COUNT)) / d->sides[side].divisor;
    }
    a.total = recorded_change(&a, &d->total.amounts);
    /* More steps launch more of everything. */
    if (!a.by_step || tpa_get(summary, SUMMARY_PER_STEP) ||
        tpa_get(summary, SUMMARY_A_STEP_COUNT) == tpa_get(summary, SUMMARY_B_STEP_COUNT)) {
        advise_on_kernels(&a);
        put_cause(&a);
    }
    advise_on_waits(&a);
    TPA_SORT(a.items, largest_first, NULL);
    TPA_EACH (own, a.items)
        if (own->remedy)
            add_row(&a, own);
    add_finding_of_b(d);
}
