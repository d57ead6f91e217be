/* A frame that torch.compile compiles again and again. */
#include "finders.h"

#include "tpa/analysis/compiled_code.h"
#include "tpa/base/text.h"

#include <inttypes.h>

/* Of one rank. */
typedef struct {
    tpa_row longest;
    int64_t recompiles;
    double time;
    const char *change;
    bool is_at_limit;
} storm;

static storm find_storm(const tpa_advisor *a)
{
    const tpa_table *rows = tpa_advisor_table(a, COMPILATIONS_TABLE);
    storm s = {0};
    for (size_t i = 0; i < tpa_row_count(rows); i++) {
        tpa_row row = tpa_row_at(rows, i);
        if (tpa_get(row, COMPILATIONS_IS_STORM) &&
            tpa_get(row, COMPILATIONS_CPU_TIME_US) > tpa_get(s.longest, COMPILATIONS_CPU_TIME_US))
            s.longest = row;
    }
    for (size_t i = 0; s.longest.cells && i < tpa_row_count(rows); i++) {
        tpa_row row = tpa_row_at(rows, i);
        if (!tpa_get(row, COMPILATIONS_IS_STORM) ||
            tpa_get(row, COMPILATIONS_RANK) != tpa_get(s.longest, COMPILATIONS_RANK))
            continue;
        const char *kind = tpa_get_text(row, COMPILATIONS_KIND);
        s.time += tpa_get_real(row, COMPILATIONS_CPU_TIME_US);
        s.recompiles += tpa_equal(kind, "recompile") ? tpa_get(row, COMPILATIONS_COUNT) : 0;
        s.is_at_limit |= tpa_equal(kind, "refused");
        if (!s.change &&
            tpa_equal(tpa_get_text(row, COMPILATIONS_FRAME), tpa_get_text(s.longest, COMPILATIONS_FRAME)))
            s.change = tpa_get_text(row, COMPILATIONS_CHANGE);
    }
    return s;
}

bool tpa_has_recompile_storm(const tpa_advisor *a)
{
    return find_storm(a).longest.cells;
}

static const char *remedy_for(const storm *s)
{
    if (tpa_equal(s->change, TPA_SAME_INPUTS))
        return "The inputs stay the same, so a Python value or an attribute changes: pass it as a tensor. "
               "TORCH_LOGS=recompiles names the guard that fails.";
    if (s->change)
        return "Drop dynamic=False, mark the size with torch._dynamo.mark_dynamic, or pad to a few sizes. "
               "TORCH_LOGS=recompiles names the guard that fails.";
    return "Keep shapes and Python values the same, or make the sizes dynamic. TORCH_LOGS=recompiles names "
           "the guard that fails, and record_shapes=True the shape.";
}

static void add_finding(tpa_advisor *a, const storm *s)
{
    tpa_text evidence = {.arena = a->arena}, place = {.arena = a->arena};
    if (a->ranks > 1)
        tpa_append_format(&evidence, "On rank %" PRId64 ": ", tpa_get(s->longest, COMPILATIONS_RANK));
    if (s->recompiles)
        tpa_append_format(&evidence, "%s take%s %s of the %s elapsed.%s",
                          tpa_counted(a, (double)s->recompiles, "recompile"), s->recompiles == 1 ? "s" : "",
                          tpa_timed(a, s->time),
                          tpa_timed(a, tpa_get_real(tpa_summary(a->report), SUMMARY_ELAPSED_US)),
                          s->is_at_limit ? " " : "");
    if (s->is_at_limit)
        tpa_append_string(&evidence, "The recompile limit is reached, so new inputs run eagerly.");
    tpa_append_format(&place, "compiled frame %s", tpa_get_text(s->longest, COMPILATIONS_FRAME));
    if (s->change)
        tpa_append_format(&place, ", %s", s->change);
    tpa_add_finding(a, (tpa_finding){"torch.compile keeps recompiling", evidence.data, place.data,
                                     remedy_for(s), "compilations", .is_urgent = true});
}

void tpa_find_recompilation(tpa_advisor *a)
{
    storm s = find_storm(a);
    if (!s.longest.cells && !tpa_is_asked_for(a))
        return;
    tpa_compiled_code code = tpa_find_compiled_code(a->rank->job);
    size_t track_count = a->rank->linked->trace->tracks.count;
    tpa_cover *times = TPA_NEW(a->arena, tpa_cover, track_count);
    TPA_EACH (each, code.compilations)
        if (each->id.version > 0 && (each->is_in_storm || !s.longest.cells))
            tpa_cover_add(a->arena, &times[each->track], each->span->start, each->span->end);
    tpa_scenario fix = tpa_new_fix(a);
    for (uint32_t track = 0; track < track_count; track++)
        tpa_remove_host_time(&fix, track, &times[track]);
    if (tpa_price_fix(a, &fix, s.longest.cells))
        add_finding(a, &s);
}

/* A step that compiles is cold, and savings are of the warm ones. A storm is listed all the same, with none.
 */
void tpa_find_unpriced_recompilation(tpa_advisor *a)
{
    storm s = find_storm(a);
    if (s.longest.cells && !tpa_has_finding(a, "recompilation"))
        add_finding(a, &s);
}
