/* One layer's kernel sequence from each side, lined up. */
#include "differ.h"

#include "tpa/base/sort.h"
#include "tpa/table/fields.h"

/* Pairs of kernels that an alignment may weigh, at four bytes each. */
enum { MOST_CELLS = 16 << 20 };

static const tpa_column columns[] = {
    {"detail", TPA_TEXT, TPA_KEY, TPA_BRIEF | TPA_HEADING, "The two calls that are shown"},
    {"position", TPA_INTEGER, TPA_KEY, 0, "In the order of the calls"},
    {"part", TPA_TEXT, TPA_SAME, TPA_BRIEF, "The part of the model, in A where it has one"},
    {"op", TPA_TEXT, TPA_SAME, TPA_BRIEF, "The op, in A where it has one"},
    {"a_kernel", TPA_TEXT, TPA_SAME, TPA_BRIEF, "The readable name in A"},
    {"b_kernel", TPA_TEXT, TPA_SAME, TPA_BRIEF, "The readable name in B"},
    TPA_DELTA_COLUMNS,
    {"module", TPA_TEXT, TPA_SAME, 0, "The innermost module"},
    {"shapes", TPA_TEXT, TPA_SAME, 0, "The op's tensor inputs"},
    {"category", TPA_TEXT, TPA_SAME, 0, "The category"},
    {"a_name", TPA_TEXT, TPA_SAME, TPA_LONG, "The full name in A"},
    {"b_name", TPA_TEXT, TPA_SAME, TPA_LONG, "The full name in B"},
};

const tpa_schema tpa_aligned_detail_schema = {"module_detail", "Module detail",
                                              "With --detail-module: the median call of each side, lined up",
                                              TPA_COLUMNS(columns), TPA_ASCENDING};

enum { NAME, OP, SHAPES, CATEGORY, PART, TRAIT_COUNT };

typedef struct {
    tpa_row row;
    uint32_t traits[TRAIT_COUNT];
} entry;

typedef TPA_VEC(entry) sequence;

static sequence first_detail(const tpa_differ *d, int side, const char *type, tpa_pool *texts)
{
    static const char *const keys[TRAIT_COUNT] = {"name", "op", "shapes", "category", "part"};
    const tpa_table *table = tpa_table_in(d->sides[side].report, MODULE_DETAIL_TABLE);
    tpa_row first = tpa_table_lookup(table, MODULE_DETAIL_TYPE, type);
    sequence entries = {0};
    for (size_t i = 0; first.cells && i < table->row_count; i++) {
        entry next = {tpa_row_at(table, i), {0}};
        if (tpa_get(next.row, MODULE_DETAIL_ORDER) != tpa_get(first, MODULE_DETAIL_ORDER))
            continue;
        for (size_t trait = 0; trait < TRAIT_COUNT; trait++)
            if (tpa_get_text_if_any(next.row, keys[trait]))
                next.traits[trait] = tpa_intern_string(
                    texts, tpa_canonical_name(d->arena, tpa_get_text_by_key(next.row, keys[trait])));
        TPA_PUSH(d->arena, entries, next);
    }
    return entries;
}

/* Kernels of different parts never pair, and equal shapes alone say nothing. */
static uint32_t likeness(const entry *a, const entry *b)
{
    static const uint32_t weights[TRAIT_COUNT] = {
        [NAME] = 4, [OP] = 3, [SHAPES] = 1, [CATEGORY] = 2, [PART] = 5};
    if (a->traits[PART] && b->traits[PART] && a->traits[PART] != b->traits[PART])
        return 0;
    uint32_t score = 0;
    for (size_t trait = 0; trait < TRAIT_COUNT; trait++)
        score += a->traits[trait] && a->traits[trait] == b->traits[trait] ? weights[trait] : 0;
    return score > weights[SHAPES] ? score : 0;
}

static void add_row(const tpa_differ *d, const char *title, int64_t position, tpa_row a, tpa_row b)
{
    static const char *const shared[] = {"part", "op", "module", "shapes", "category"};
    tpa_row row = tpa_row_begin(tpa_report_table(d->report, &tpa_aligned_detail_schema));
    tpa_put_text(row, "detail", title);
    tpa_put(row, "position", position);
    for (size_t i = 0; i < TPA_COUNT(shared); i++)
        tpa_put_text(row, shared[i],
                     tpa_get_text_if_any(tpa_get_text_if_any(a, shared[i]) ? a : b, shared[i]));
    for (int side = 0; side < 2; side++) {
        tpa_row own = side ? b : a;
        tpa_put_text(row, side ? "b_kernel" : "a_kernel",
                     tpa_short_name_in_diff(d, tpa_get_text(own, MODULE_DETAIL_NAME)));
        tpa_put_text(row, side ? "b_name" : "a_name", tpa_get_text(own, MODULE_DETAIL_NAME));
        tpa_put(row, side ? "b_time_us" : "a_time_us",
                tpa_get(own, MODULE_DETAIL_TIME_US) + tpa_get(own, MODULE_DETAIL_CPU_TIME_US));
    }
    tpa_put(row, "delta_us", tpa_get(row, MODULE_DETAIL_B_TIME_US) - tpa_get(row, MODULE_DETAIL_A_TIME_US));
    tpa_row_commit(row);
}

/* best[i * width + j] is the highest total likeness of what remains from i in A and j in B. */
static uint32_t *score_alignments(tpa_arena *arena, sequence a, sequence b)
{
    size_t width = b.count + 1;
    uint32_t *best = TPA_NEW(arena, uint32_t, (a.count + 1) * width);
    for (size_t i = a.count; i-- > 0;)
        for (size_t j = b.count; j-- > 0;)
            best[i * width + j] =
                (uint32_t)tpa_max(best[(i + 1) * width + j + 1] + likeness(&a.items[i], &b.items[j]),
                                  tpa_max(best[(i + 1) * width + j], best[i * width + j + 1]));
    return best;
}

bool tpa_align_details(tpa_differ *d, const char *type)
{
    tpa_pool *texts = tpa_pool_new(d->arena);
    sequence a = first_detail(d, 0, type, texts), b = first_detail(d, 1, type, texts);
    if (!a.count || !b.count)
        return false;
    const char *title =
        tpa_format(d->arena, "%s against %s", tpa_get_text(a.items[0].row, MODULE_DETAIL_DETAIL),
                   tpa_get_text(b.items[0].row, MODULE_DETAIL_DETAIL));
    size_t width = b.count + 1, i = 0, j = 0;
    const uint32_t *best = a.count * b.count <= MOST_CELLS ? score_alignments(d->arena, a, b) : NULL;
    if (!best)
        TPA_NOTE(d->report, "The calls of %s are too long to line up, and stand side by side by position.",
                 type);
    for (int64_t position = 0; i < a.count || j < b.count; position++) {
        bool takes_a = i < a.count, takes_b = j < b.count;
        if (best && takes_a && takes_b) {
            uint32_t here = best[i * width + j], alike = likeness(&a.items[i], &b.items[j]);
            bool pairs = alike && here == best[(i + 1) * width + j + 1] + alike;
            takes_a = pairs || here == best[(i + 1) * width + j];
            takes_b = pairs || !takes_a;
        }
        add_row(d, title, position, takes_a ? a.items[i++].row : (tpa_row){0},
                takes_b ? b.items[j++].row : (tpa_row){0});
    }
    return true;
}
