/* Kernels that took the place of others. Places are tried from the most exact to the least. */
#include "differ.h"

#include "tpa/base/map.h"
#include "tpa/table/fields.h"

#include <math.h>

static const tpa_column columns[] = {
    {"gone_short_name", TPA_TEXT, TPA_SAME, TPA_BRIEF, "The readable name of the kernel in A"},
    {"new_short_name", TPA_TEXT, TPA_SAME, TPA_BRIEF, "And of the one in B"},
    TPA_DELTA_COLUMNS,
    {"basis", TPA_TEXT, TPA_HEAVIEST, TPA_BRIEF, "What the two have in common"},
    {"place", TPA_TEXT, TPA_HEAVIEST, 0, "The heaviest place that they share"},
    {"size_us", TPA_TIME, TPA_SUM, 0, "The size of the change, by which pairs are ordered"},
    {"other_gone", TPA_TEXT, TPA_SAME, 0, "Further kernels of A in the group"},
    {"other_new", TPA_TEXT, TPA_SAME, 0, "Further kernels of B in the group"},
    {"gone", TPA_TEXT, TPA_KEY, TPA_LONG, "The full name in A"},
    {"new", TPA_TEXT, TPA_KEY, TPA_LONG, "The full name in B"},
};

const tpa_schema tpa_replacements_schema = {
    "replacements",
    "Replacements",
    "Kernels that stand in the same place in A and B; the last row has all the rest",
    TPA_COLUMNS(columns),
    0,
    "size_us"};

typedef struct {
    const char *basis;
    const char
        *keys[5];  /* columns of places that must be known and equal; shapes may be unknown on both sides */
    bool is_exact; /* a kernel that is missing from such a place is gone from it, even if it runs elsewhere */
} level;

static const level levels[] = {
    {"module, op and shapes", {"module", "op", "shapes", "phase", "pass"}, true},
    {"position in graph", {"slot", "phase"}, true},
    {"op and shapes", {"op", "shapes"}},
    {"module and op", {"module", "op"}},
    {"op", {"op"}},
    {"module and category", {"module", "category", "pass"}},
};
static const level last_resort = {"category", {"category", "pass"}};

typedef struct {
    tpa_diff_place of;
    uint32_t name, pair; /* the pair plus one, or 0 */
    double time;
} place;

typedef struct {
    const char *spelling, *short_name;
    bool on_side[2];
    double paired_time[2];
    tpa_cause unlaunched;
} kernel;

typedef struct {
    uint32_t names[2];
    double heaviest;
    tpa_cause cause;
    const char *basis, *where;
    tpa_indices others[2];
} pair;

typedef struct {
    tpa_differ *d;
    tpa_arena *arena;
    TPA_VEC(place) places;
    TPA_VEC(kernel) kernels;
    TPA_VEC(pair) pairs;
    tpa_map pair_by_names;
    tpa_map listed_others; /* by pair, name and side */
} pairing;

/* Where one side's replays have their times on the wrong kernels, the other's have nothing to be set against.
 */
static bool is_unreliable(const tpa_differ *d, tpa_row at)
{
    return tpa_has_misordered_side(d) &&
           (tpa_known_by_key(at, "slot") || tpa_equal(tpa_get_text_by_key(at, "op"), "(graph replay)"));
}

/* A report that has no places still has kernels with categories. */
static void gather_places(pairing *p)
{
    tpa_pool *names = tpa_pool_new(p->arena);
    tpa_cause replays = {.name = "(graph replays)"};
    for (int side = 0; side < 2; side++) {
        const tpa_table *places = tpa_table_in(p->d->sides[side].report, PLACES_TABLE);
        const tpa_table *table = places ? places : tpa_table_in(p->d->sides[side].report, KERNELS_TABLE);
        for (size_t i = 0; i < tpa_row_count(table); i++) {
            tpa_row row = tpa_row_at(table, i);
            const char *spelling = tpa_get_text_by_key(row, places ? "kernel" : "name");
            if (!spelling)
                continue;
            uint32_t name = tpa_intern_string(names, tpa_canonical_name(p->arena, spelling)) - 1;
            if (name >= p->kernels.count)
                TPA_PUSH(p->arena, p->kernels, (kernel){spelling, tpa_short_name_in_diff(p->d, spelling)});
            p->kernels.items[name].on_side[side] = true;
            tpa_diff_place own = {row, side, spelling, tpa_get_text_if_any(row, "op"),
                                  tpa_get_text_by_key(row, "category")};
            if (places && is_unreliable(p->d, row))
                tpa_add_to_cause(p->d, &replays, &(tpa_diff_place){row, side});
            else
                TPA_PUSH(
                    p->arena, p->places,
                    (place){own, name, 0, tpa_get_real_by_key(row, "time_us") / p->d->sides[side].divisor});
        }
    }
    if (replays.heaviest > 0)
        TPA_PUSH(p->arena, p->d->causes, replays);
}

/* NULL when the place cannot be paired at this level. */
static const char *key_at(const pairing *p, const place *at, const level *by)
{
    tpa_text key = {.arena = p->arena};
    for (size_t i = 0; i < TPA_COUNT(by->keys) && by->keys[i]; i++) {
        const char *value = tpa_canonical_name(p->arena, tpa_get_text_if_any(at->of.row, by->keys[i]));
        bool is_optional = tpa_equal(by->keys[i], "phase") || tpa_equal(by->keys[i], "pass") ||
                           (by->is_exact && tpa_equal(by->keys[i], "shapes"));
        bool is_unowned = value && tpa_equal(by->keys[i], "op") && tpa_is_no_op(value);
        if (is_unowned || (!value && !is_optional))
            return NULL;
        if (value)
            tpa_append_item(&key, " ", value);
    }
    return key.data;
}

static void add_other(pairing *p, uint32_t number, const place *at)
{
    uint64_t key = tpa_pair(number, at->name * 2 + (uint32_t)at->of.side);
    if (tpa_map_get(&p->listed_others, key))
        return;
    tpa_map_put(&p->listed_others, key, 1);
    TPA_PUSH(p->arena, p->pairs.items[number - 1].others[at->of.side], at->name);
}

static void pair_group(pairing *p, tpa_indices group, const level *by, const char *where, double *by_name)
{
    uint32_t largest[2] = {UINT32_MAX, UINT32_MAX};
    double total = 0;
    if (!p->places.items)
        return;
    TPA_EACH (index, group)
        by_name[p->places.items[*index].name] += p->places.items[*index].time;
    TPA_EACH (index, group) {
        const place *at = &p->places.items[*index];
        total += at->time;
        if (largest[at->of.side] == UINT32_MAX || by_name[at->name] > by_name[largest[at->of.side]])
            largest[at->of.side] = at->name;
    }
    TPA_EACH (index, group)
        by_name[p->places.items[*index].name] = 0;
    if (largest[0] == UINT32_MAX || largest[1] == UINT32_MAX)
        return;
    uint32_t number = tpa_map_get(&p->pair_by_names, tpa_pair(largest[0], largest[1]));
    if (!number) {
        TPA_PUSH(p->arena, p->pairs, (pair){{largest[0], largest[1]}, .heaviest = -1});
        tpa_map_put(&p->pair_by_names, tpa_pair(largest[0], largest[1]), number = (uint32_t)p->pairs.count);
    }
    pair *both = &p->pairs.items[number - 1];
    if (total > both->heaviest) {
        bool lacks_shapes = by == levels && !tpa_known(p->places.items[group.items[0]].of.row, PLACES_SHAPES);
        both->heaviest = total;
        both->basis = lacks_shapes ? "module and op" : by->basis;
        both->where = where;
    }
    TPA_EACH (index, group) {
        place *at = &p->places.items[*index];
        at->pair = number;
        tpa_add_to_cause(p->d, &both->cause, &at->of);
        p->kernels.items[at->name].paired_time[at->of.side] += at->time;
        if (at->name != largest[at->of.side])
            add_other(p, number, at);
    }
}

static void pair_at(pairing *p, const level *by)
{
    tpa_pool *keys = tpa_pool_new(p->arena);
    tpa_map present = {.arena = p->arena};
    uint32_t *key_of = TPA_NEW(p->arena, uint32_t, p->places.count);
    for (size_t i = 0; i < p->places.count; i++) {
        const place *at = &p->places.items[i];
        const char *key = at->pair ? NULL : key_at(p, at, by);
        key_of[i] = key ? tpa_intern_string(keys, key) : 0;
        tpa_map_put(&present, tpa_pair(key_of[i], at->name * 2 + (uint32_t)at->of.side), 1);
    }
    tpa_indices *groups = TPA_NEW(p->arena, tpa_indices, tpa_pool_count(keys));
    for (uint32_t i = 0; i < p->places.count; i++) {
        const place *at = &p->places.items[i];
        /* Another version of tpa may name the same place differently. */
        bool stays = by->is_exact && !p->d->older
                         ? tpa_map_get(&present, tpa_pair(key_of[i], at->name * 2 + !at->of.side))
                         : p->kernels.items[at->name].on_side[!at->of.side];
        if (key_of[i] && !stays)
            TPA_PUSH(p->arena, groups[key_of[i]], i);
    }
    double *by_name = TPA_NEW(p->arena, double, p->kernels.count);
    for (uint32_t key = 1; key < tpa_pool_count(keys); key++)
        pair_group(p, groups[key], by, tpa_pool_get(keys, key), by_name);
}

/* Runs without a launch have no place: they go where their name went, in proportion. */
static void follow_names(pairing *p)
{
    TPA_EACH (at, p->places) {
        kernel *k = &p->kernels.items[at->name];
        if (at->pair || k->on_side[!at->of.side] || k->paired_time[at->of.side] <= 0 ||
            !tpa_equal(at->of.op, "(no launch)"))
            continue;
        tpa_add_to_cause(p->d, &k->unlaunched, &at->of);
        at->pair = UINT32_MAX;
    }
    TPA_EACH (at, p->places) {
        const kernel *k = &p->kernels.items[at->name];
        int side = at->of.side;
        if (!at->pair || at->pair == UINT32_MAX || !(k->unlaunched.amounts.times[side] > 0))
            continue;
        tpa_amounts *into = &p->pairs.items[at->pair - 1].cause.amounts;
        double share = at->time / k->paired_time[side];
        into->counts[side] += k->unlaunched.amounts.counts[side] * share;
        into->times[side] += k->unlaunched.amounts.times[side] * share;
        into->overlaps[side] += k->unlaunched.amounts.overlaps[side] * share;
    }
}

static const char *list_others(const pairing *p, tpa_indices names)
{
    tpa_text text = {.arena = p->arena};
    TPA_EACH (name, names)
        tpa_append_item(&text, ", ", p->kernels.items[*name].short_name);
    return text.data;
}

static tpa_row begin_row(const pairing *p, const kernel *gone, const kernel *new, int64_t a_time,
                         int64_t b_time)
{
    tpa_row row = tpa_row_begin(tpa_report_table(p->d->report, &tpa_replacements_schema));
    tpa_put_text(row, "gone", gone->spelling);
    tpa_put_text(row, "new", new->spelling);
    tpa_put_text(row, "gone_short_name", gone->short_name);
    tpa_put_text(row, "new_short_name", new->short_name);
    tpa_put(row, "a_time_us", a_time);
    tpa_put(row, "b_time_us", b_time);
    tpa_put(row, "delta_us", b_time - a_time);
    return row;
}

void tpa_find_replacements(tpa_differ *d)
{
    pairing p = {d, d->arena, .pair_by_names.arena = d->arena, .listed_others.arena = d->arena};
    gather_places(&p);
    for (size_t i = 0; i < TPA_COUNT(levels); i++)
        pair_at(&p, &levels[i]);
    follow_names(&p);
    pair_at(&p, &last_resort);
    TPA_EACH (at, p.places)
        if (!at->pair)
            TPA_PUSH(d->arena, d->unpaired, at->of);

    int64_t rest[] = {tpa_get(tpa_summary(d->report), SUMMARY_A_GPU_TIME_US),
                      tpa_get(tpa_summary(d->report), SUMMARY_B_GPU_TIME_US)};
    TPA_EACH (both, p.pairs) {
        tpa_row row = begin_row(&p, &p.kernels.items[both->names[0]], &p.kernels.items[both->names[1]],
                                llround(both->cause.amounts.times[0]), llround(both->cause.amounts.times[1]));
        both->cause.name = tpa_format(d->arena, "%s -> %s", tpa_get_text(row, REPLACEMENTS_GONE_SHORT_NAME),
                                      tpa_get_text(row, REPLACEMENTS_NEW_SHORT_NAME));
        both->cause.change = "replaced";
        TPA_PUSH(d->arena, d->causes, both->cause);
        tpa_put_real(row, "size_us", fabs(tpa_get_real(row, REPLACEMENTS_DELTA_US)));
        tpa_put_text(row, "basis", both->basis);
        tpa_put_text(row, "place", both->where);
        tpa_put_text(row, "other_gone", list_others(&p, both->others[0]));
        tpa_put_text(row, "other_new", list_others(&p, both->others[1]));
        rest[0] -= tpa_get(row, REPLACEMENTS_A_TIME_US);
        rest[1] -= tpa_get(row, REPLACEMENTS_B_TIME_US);
        tpa_row_commit(row);
    }
    if (!p.pairs.count)
        return;
    const kernel others = {"(not replaced)", "(not replaced)"};
    if (rest[0] != rest[1])
        tpa_row_commit(begin_row(&p, &others, &others, rest[0], rest[1]));
    tpa_table_finish(tpa_report_table(d->report, &tpa_replacements_schema));
}
