/* The columns of a table's diff, derived from the table's own. */
#include "differ.h"

#include <ctype.h>

typedef TPA_VEC(tpa_column) column_list;

const char *tpa_side_key(tpa_arena *arena, int side, const char *key)
{
    return tpa_format(arena, "%c_%s", side ? 'b' : 'a', key);
}

static bool is_one_of(const char *text, const char *first, const char *second)
{
    return tpa_equal(text, first) || tpa_equal(text, second);
}

static void add_sides(tpa_arena *arena, column_list *list, const tpa_column *column, const char *key,
                      unsigned flags)
{
    /* Per step, a count need not be whole. */
    tpa_type type = column->type == TPA_INTEGER ? TPA_REAL : column->type;
    for (int side = 0; side < 2; side++)
        TPA_PUSH(arena, *list,
                 (tpa_column){tpa_side_key(arena, side, key), type, TPA_SAME, flags,
                              tpa_format(arena, "In %c: %s", "AB"[side], column -> help), column->key});
}

static size_t brief_rows_of(const tpa_schema *schema)
{
    static const struct {
        const char *name;
        size_t rows;
    } briefs[] = {{"step_budget", 5}, {"step_kinds", 4},    {"parts", 6},
                  {"categories", 6},  {"critical_path", 4}, {"cpu_ops", 10}};
    for (size_t i = 0; i < TPA_COUNT(briefs); i++)
        if (tpa_equal(briefs[i].name, schema->name))
            return briefs[i].rows;
    return 0;
}

static void add_kernel_columns(tpa_arena *arena, column_list *list, const tpa_schema *schema)
{
    static const tpa_column effects[] = {
        {"count_effect_us", TPA_TIME, TPA_SUM, TPA_BRIEF | TPA_SIGNED,
         "The part of the change from more calls, at A's mean"},
        {"speed_effect_us", TPA_TIME, TPA_SUM, TPA_BRIEF | TPA_SIGNED, "The part from slower calls"},
    };
    static const tpa_column noise[] = {
        {"a_step_stddev_us", TPA_TIME, TPA_SAME, 0, "The deviation of its time per step in A"},
        {"b_step_stddev_us", TPA_TIME, TPA_SAME, 0, "The same in B"},
        {"within_noise", TPA_FLAG, TPA_SAME, TPA_BRIEF,
         "The change per step is under twice its standard error"},
    };
    static const tpa_column split[] = {TPA_HARDWARE_COLUMNS};
    for (size_t i = 0; is_one_of(schema->name, "parts", "categories") && i < TPA_COUNT(split); i++)
        TPA_PUSH(arena, *list, split[i]);
    for (size_t i = 0; is_one_of(schema->name, "kernels", "op_shapes") && i < TPA_COUNT(effects); i++) {
        TPA_PUSH(arena, *list, effects[i]);
        /* Ops' names and shapes need the room. */
        if (tpa_equal(schema->name, "op_shapes"))
            TPA_LAST(*list).flags &= ~(unsigned)TPA_BRIEF;
    }
    for (size_t i = 0; is_one_of(schema->name, "kernels", "categories") && i < TPA_COUNT(noise); i++)
        TPA_PUSH(arena, *list, noise[i]);
}

/* A column for one side names its source in `of`. Others that the source has too are copied from it. */
tpa_schema *tpa_diff_schema_of(tpa_arena *arena, const tpa_schema *schema)
{
    column_list list = {0};
    const tpa_column *end = schema->columns + schema->column_count, *measure = NULL;
    for (const tpa_column *column = schema->columns; column < end; column++) {
        bool describes = is_one_of(column->key, "short_name", "category") ||
                         is_one_of(column->key, "label", "parent") || tpa_equal(column->key, "depth");
        unsigned flags = column->flags;
        if (describes && column->role != TPA_KEY && tpa_equal(column->key, "category"))
            flags &= ~(unsigned)TPA_BRIEF;
        if (column->role == TPA_KEY || describes)
            TPA_PUSH(arena, list, (tpa_column){column->key, column->type, column->role, flags, column->help});
        if (!measure && (column->flags & TPA_MEASURE))
            measure = column;
    }
    if (measure)
        add_sides(arena, &list, measure, tpa_equal(measure->key, "self_time_us") ? "time_us" : measure->key,
                  TPA_BRIEF);
    const char *a_key = list.count >= 2 ? list.items[list.count - 2].key : NULL;
    TPA_PUSH(arena, list,
             (tpa_column){"delta_us", TPA_TIME, TPA_SUM, TPA_BRIEF | TPA_MEASURE | TPA_SIGNED | TPA_BAR,
                          "B minus A; of host time where there are no GPU events"});
    TPA_PUSH(arena, list,
             (tpa_column){"delta_pct", TPA_PERCENT, TPA_RATIO, TPA_BRIEF | TPA_SIGNED,
                          "That as a share of A's", "delta_us", a_key});
    TPA_PUSH(arena, list, (tpa_column){"status", TPA_TEXT, TPA_SAME, 0, "same, changed, new or gone"});
    add_kernel_columns(arena, &list, schema);
    for (const tpa_column *column = schema->columns; column < end; column++)
        if (column != measure && (column->flags & (TPA_COMPARED | TPA_MEASURE)))
            add_sides(arena, &list, column, column->key, 0);

    tpa_schema *diffed = TPA_NEW(arena, tpa_schema, 1);
    *diffed = (tpa_schema){schema->name,
                           schema->title,
                           tpa_format(arena, "The change in: %c%s",
                                      isupper((unsigned char)schema->help[1])
                                          ? schema->help[0]
                                          : tolower((unsigned char)schema->help[0]),
                                      schema->help + 1),
                           list.items,
                           list.count,
                           schema->flags & (TPA_TREE | TPA_WITHOUT_GPU | TPA_NEEDS_COMPANY | TPA_BUDGET),
                           NULL,
                           brief_rows_of(schema)};
    return diffed;
}
