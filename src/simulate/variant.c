#include "tpa/simulate/variant.h"

#include "tpa/schedule/packed_numbers.h"
#include "tpa/table/fields.h"

#include <inttypes.h>
#include <math.h>

static const tpa_column columns[] = {
    TPA_RANK_COLUMN,
    {"origin_ns", TPA_TEXT, TPA_KEY, 0, "As in rank_graphs"},
    {"digest", TPA_INTEGER, TPA_KEY, 0, "As in rank_graphs"},
    {"name", TPA_TEXT, TPA_KEY, 0, "The kind of finding whose remedy it is, or all"},
    {"changes", TPA_TEXT, TPA_SAME, 0, "Packed numbers"},
};

const tpa_schema tpa_rank_scenarios_schema = {"rank_scenarios", "Rank scenarios",
                                              "What each remedy does to a recording's graph",
                                              TPA_COLUMNS(columns), TPA_STATE | TPA_PER_RANK | TPA_ASCENDING};

/* A share is saved in these parts, which a float holds exactly. */
enum { SHARE_UNITS = 1 << 24 };

tpa_variant tpa_blank_variant(tpa_arena *arena, const tpa_rank_graphs *graphs)
{
    tpa_variant variant = {TPA_NEW(arena, double, graphs->edges.count),
                           TPA_NEW(arena, double, graphs->calls.count), NULL,
                           TPA_NEW(arena, tpa_step_variant, graphs->steps.count),
                           TPA_NEW(arena, tpa_recording_variant, graphs->recordings.count)};
    for (size_t i = 0; i < graphs->steps.count; i++)
        variant.steps[i].host_pace = graphs->steps.items[i].host_pace;
    return variant;
}

static void add_saving(tpa_plain_saving *plain, int64_t saving)
{
    plain->gain += tpa_max(saving, 0);
    plain->loss += tpa_max(-saving, 0);
}

static void sum_plain_savings(const tpa_scenario *scenario, tpa_variant *variant)
{
    const tpa_linked *linked = scenario->schedule->linked;
    TPA_EACH (work, linked->work) {
        int64_t saving = tpa_work_saving(scenario, work);
        if (!saving)
            continue;
        uint32_t steps[2];
        tpa_graph_steps_of(linked, work, steps);
        for (int level = 0; level < 2; level++)
            if (steps[level])
                add_saving(&variant->steps[steps[level] - 1].plain, saving);
        if (tpa_is_event_chosen(linked, &work->event->span, work->launch))
            add_saving(&variant->recordings->phases[tpa_phase_of_work(work)], saving);
    }
}

tpa_variant tpa_variant_of(tpa_arena *arena, const tpa_contracted_rank *rank, const tpa_scenario *scenario)
{
    const tpa_rank_graphs *graphs = &rank->graphs;
    const tpa_linked *linked = rank->schedule->linked;
    /* Only the selected collectives join the ranks. Changes before them would let the ranks drift apart. */
    tpa_retiming change = {scenario, graphs->calls.count ? rank->schedule->selection.start : 0};
    tpa_variant variant = tpa_blank_variant(arena, graphs);
    if (!scenario->kept && !tpa_changes_host(scenario))
        return variant;
    int64_t *paces = tpa_changes_host(scenario) ? TPA_NEW(arena, int64_t, graphs->steps.count) : NULL;
    tpa_change_rank(rank, &change, variant.edges + 1, paces);
    for (size_t i = 0; paces && i < graphs->steps.count; i++)
        variant.steps[i].host_pace = paces[i];
    for (size_t i = 0; i < graphs->calls.count; i++)
        variant.transfers[i] = 1 - tpa_kept_share(scenario, &linked->work.items[rank->call_work.items[i]]);
    if (scenario->kept)
        sum_plain_savings(scenario, &variant);
    variant.recordings->changes_host = tpa_changes_host(scenario);
    variant.recordings->slows_host =
        scenario->host_kept > 1 || (scenario->loading && scenario->loading_growth > 1);
    return variant;
}

static void pack_plain(tpa_text *text, tpa_plain_saving plain)
{
    tpa_pack_number(text, plain.gain);
    tpa_pack_number(text, plain.loss);
}

/* The graph gives the counts. An edge's saving is doubled, and 1 stands for an edge that is gone. */
void tpa_save_variant(tpa_report *report, const tpa_contracted_rank *rank, const char *name,
                      const tpa_variant *variant)
{
    const tpa_rank_graphs *graphs = &rank->graphs;
    tpa_text text = {.arena = rank->arena};
    tpa_pack_number(&text, variant->recordings->changes_host);
    tpa_pack_number(&text, variant->recordings->slows_host);
    for (tpa_phase phase = 0; phase < TPA_PHASE_COUNT; phase++)
        pack_plain(&text, variant->recordings->phases[phase]);
    for (size_t i = 1; i < graphs->edges.count; i++) {
        bool is_dropped = variant->edges[i] >= (double)TPA_LONGEST_PACKED_TIME;
        tpa_pack_number(&text, is_dropped ? 1 : 2 * llround(variant->edges[i]));
    }
    for (size_t i = 0; i < graphs->calls.count; i++)
        tpa_pack_number(&text, llround(variant->transfers[i] * SHARE_UNITS));
    for (size_t i = 0; i < graphs->steps.count; i++) {
        pack_plain(&text, variant->steps[i].plain);
        tpa_pack_number(&text, variant->steps[i].host_pace - graphs->steps.items[i].host_pace);
    }
    for (size_t i = 0; variant->links && i < graphs->calls.count; i++) {
        tpa_pack_number(&text, llroundf(variant->links[i].waiting * SHARE_UNITS));
        tpa_pack_number(&text, llroundf(variant->links[i].factor * SHARE_UNITS));
    }
    tpa_row row = tpa_recording_draft(report, &tpa_rank_scenarios_schema, graphs->recordings.items);
    tpa_put_text(row, "name", name);
    tpa_put_text(row, "changes", text.data);
    tpa_row_commit(row);
    tpa_release(text.data);
}

static tpa_plain_saving unpack_plain(tpa_unpacker *text)
{
    tpa_plain_saving plain = {tpa_unpack_within(text, 0, TPA_LONGEST_PACKED_TIME)};
    plain.loss = tpa_unpack_within(text, 0, TPA_LONGEST_PACKED_TIME);
    return plain;
}

/* Text that has failed already sets the recording back to no change. */
static bool unpack(tpa_arena *arena, tpa_unpacker text, const tpa_rank_graphs *graphs, size_t index,
                   tpa_variant *variant)
{
    const tpa_rank_recording *recording = &graphs->recordings.items[index];
    variant->recordings[index].changes_host = tpa_unpack_number(&text);
    variant->recordings[index].slows_host = tpa_unpack_number(&text);
    for (tpa_phase phase = 0; phase < TPA_PHASE_COUNT; phase++)
        variant->recordings[index].phases[phase] = unpack_plain(&text);
    for (uint32_t i = recording->edges.first; i < recording->edges.end; i++) {
        int64_t doubled = tpa_unpack_number(&text);
        variant->edges[i] = doubled == 1 ? -(double)TPA_NO_DEPENDENCY : (double)doubled / 2;
    }
    for (uint32_t i = recording->calls.first; i < recording->calls.end; i++)
        variant->transfers[i] = (double)tpa_unpack_time(&text) / SHARE_UNITS;
    for (uint32_t i = recording->steps.first; i < recording->steps.end; i++) {
        variant->steps[i].plain = unpack_plain(&text);
        variant->steps[i].host_pace = graphs->steps.items[i].host_pace + tpa_unpack_time(&text);
    }
    if (!text.failed && text.at != text.end && !variant->links)
        variant->links = TPA_NEW(arena, tpa_link_change, graphs->calls.count);
    for (uint32_t i = recording->calls.first; variant->links && i < recording->calls.end; i++) {
        variant->links[i].waiting = (float)tpa_unpack_within(&text, 0, SHARE_UNITS) / SHARE_UNITS;
        variant->links[i].factor = (float)tpa_unpack_within(&text, 0, TPA_LONGEST_PACKED_TIME) / SHARE_UNITS;
    }
    return !text.failed && text.at == text.end;
}

tpa_variant tpa_load_variant(tpa_arena *arena, tpa_report *report, const tpa_rank_graphs *graphs,
                             const char *name)
{
    tpa_variant variant = tpa_blank_variant(arena, graphs);
    for (size_t i = 0; i < graphs->recordings.count && tpa_table_in(report, RANK_SCENARIOS_TABLE); i++) {
        const tpa_rank_recording *recording = &graphs->recordings.items[i];
        tpa_row wanted = tpa_recording_draft(report, &tpa_rank_scenarios_schema, recording);
        tpa_put_text(wanted, "name", name);
        tpa_row row = tpa_row_find(wanted);
        if (!row.cells ||
            unpack(arena, tpa_unpacker_of(tpa_get_text(row, RANK_SCENARIOS_CHANGES)), graphs, i, &variant))
            continue;
        unpack(arena, (tpa_unpacker){.failed = true}, graphs, i, &variant);
        tpa_report_warn(report, "damaged_state", 1,
                        "a saved scenario of rank %" PRId64
                        " is damaged, and was left out; analyze its trace again",
                        recording->rank);
    }
    return variant;
}
