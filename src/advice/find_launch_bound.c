/* A host that cannot launch work as fast as the GPU runs it. */
#include "finders.h"

#include <math.h>

#include "tpa/trace/profilers.h"

#include <inttypes.h>

enum {
    /* A graph is itself a launch, and a slow one: it gains nothing over fewer. */
    FEWEST_LAUNCHES = 4,
    /* Nanoseconds. A copy call that only queues its work returns sooner. */
    SHORTEST_BLOCKING_COPY = 50000,
};

/* In the selection; `steps` gets the number of its steps, or 1. */
static double count_launches(const tpa_advisor *a, double *steps)
{
    const tpa_linked *linked = a->rank->linked;
    double count = 0;
    TPA_EACH (call, linked->calls)
        count += call->has_work && call->kind != TPA_CALL_COPY && tpa_is_call_selected(linked, call);
    *steps = 0;
    for (size_t i = 1; i < linked->steps.count; i++)
        *steps += a->rank->steps.is_selected[i];
    *steps = fmax(1, *steps);
    return count;
}

static const char *remedy_for(const tpa_advisor *a, double launches_per_step)
{
    if (a->rank->runs_graphs && a->is_serving)
        return tpa_format(a->arena,
                          "The model already runs as a graph, so the time is in the work around it. %s",
                          tpa_overlap_remedy(a));
    if (a->rank->runs_graphs)
        return "Most work already runs as a graph: capture what is left around it too, or launch the next "
               "graph sooner.";
    if (launches_per_step < FEWEST_LAUNCHES)
        return "A step has only a launch or a few, so the time is the host's own work around them. Give each "
               "launch more work, or make that code cheaper.";
    if (a->is_serving && tpa_equal(a->rank->engine, "sglang"))
        return "Most work runs outside graphs. Leave SGLang's graphs on, and let them cover this batch: "
               "--cuda-graph-max-bs-decode, or for prefill --cuda-graph-backend-prefill. Older releases name "
               "these otherwise: see --help.";
    if (a->is_serving && tpa_equal(a->rank->engine, "vllm"))
        return "Most work runs outside graphs. Drop --enforce-eager, and let cudagraph_capture_sizes cover "
               "this many tokens.";
    if (a->is_serving)
        return "Most work runs outside graphs. Turn on the server's CUDA or HIP graphs, for batches of this "
               "size too.";
    if (tpa_get(tpa_summary(a->report), SUMMARY_REPLAY_TIME_US))
        return "Graphs hold under half of the GPU's work: capture more of the step, or make the batch "
               "larger.";
    if (a->rank->is_compiled)
        return "The model is compiled, but still launches kernel by kernel: try mode=\"reduce-overhead\", "
               "which replays graphs, or a larger batch.";
    if (!a->rank->is_pytorch)
        return "Use CUDA or HIP graphs, fewer kernels or a larger batch.";
    return "Use CUDA or HIP graphs, torch.compile or a larger batch.";
}

static tpa_row heaviest_op(const tpa_advisor *a)
{
    const tpa_table *ops = tpa_advisor_table(a, CRITICAL_OPS_TABLE);
    tpa_row heaviest = {0};
    for (size_t i = 0; i < tpa_row_count(ops); i++) {
        tpa_row row = tpa_row_at(ops, i);
        if (tpa_equal(tpa_get_text(row, CRITICAL_OPS_CLASS), "host") &&
            tpa_measured(a, row, CRITICAL_OPS_PATH_TIME_US) >
                tpa_measured(a, heaviest, CRITICAL_OPS_PATH_TIME_US))
            heaviest = row;
    }
    return heaviest;
}

/* A graph needs no host between its kernels. What remains is launching the graphs that there are, blocking
 * copies, and what follows a thread's last launch. */
static void run_as_graph(const tpa_advisor *a, tpa_scenario *fix)
{
    const tpa_linked *linked = a->rank->linked;
    for (uint32_t own = 0; own < linked->trace->tracks.count; own++) {
        if (a->rank->schedule->leader[own] != own)
            continue;
        tpa_cover launching = {0}, kept = {0};
        TPA_EACH_IN_TEAM (track, a->rank->schedule, own) {
            const tpa_linked_call *calls = linked->calls.items + linked->tracks[track].first_call;
            tpa_cover of_thread = {0};
            for (uint32_t i = 0; i < linked->tracks[track].call_count; i++) {
                if (calls[i].has_work)
                    tpa_cover_add(a->arena, &launching, a->rank->schedule->graph.nodes.items[0].time,
                                  calls[i].call->span.end);
                if (calls[i].kind == TPA_CALL_GRAPH ||
                    (calls[i].kind == TPA_CALL_COPY &&
                     tpa_duration(&calls[i].call->span) > SHORTEST_BLOCKING_COPY))
                    tpa_cover_add(a->arena, &of_thread, calls[i].call->span.start, calls[i].call->span.end);
            }
            if (of_thread.count)
                kept = tpa_cover_union(a->arena, &kept, &of_thread);
        }
        tpa_cover_remove(a->arena, &launching, &kept);
        tpa_release(kept.items);
        tpa_remove_own_work(a, fix, own, launching);
    }
}

void tpa_find_launch_bound(tpa_advisor *a)
{
    /* An op with less of the host's time than this is no place to start. */
    static const double least_share_of_op = 0.15;
    tpa_row summary = tpa_summary(a->report);
    double time = a->rank->host_left, host = tpa_on_path(a, TPA_PATH_HOST);
    if (!tpa_is_worth_pricing(a, time + a->rank->host_explained))
        return;
    tpa_scenario fix = tpa_new_fix(a);
    run_as_graph(a, &fix);
    bool is_shown = tpa_is_host_time_worth_saying(a, time);
    double steps = 1, launches = is_shown ? count_launches(a, &steps) : 0;
    if (!tpa_price_fix(a, &fix, is_shown && (launches >= FEWEST_LAUNCHES || a->rank->runs_graphs)))
        return;
    tpa_row path = tpa_table_lookup(tpa_advisor_table(a, CRITICAL_PATH_TABLE), CRITICAL_PATH_CLASS, "host"),
            op = heaviest_op(a);
    tpa_text evidence = {.arena = a->arena}, remedy = {.arena = a->arena};
    tpa_append_format(&evidence, "It idles for %s between launches.", tpa_timed(a, time));
    if (tpa_get(summary, SUMMARY_CPU_OP_COUNT) && host > 0)
        tpa_append_format(&evidence, " Of the host's critical time, %.0f%% is outside ops.",
                          100 * tpa_measured(a, path, CRITICAL_PATH_UNTRACED_US) / host);
    double in_op = tpa_measured(a, op, CRITICAL_OPS_PATH_TIME_US);
    const char *place = NULL, *name = NULL;
    /* The time that has other causes is inside ops too, and would choose the place. */
    bool has_one_cause = a->rank->host_explained < least_share_of_op * host;
    if (tpa_known(op, CRITICAL_OPS_OP) && in_op >= least_share_of_op * host && has_one_cause) {
        name = tpa_get_text(op, CRITICAL_OPS_OP);
        place = tpa_format(a->arena, "%s has %.0f%% of the host's time", tpa_place_phrase(a, op, name),
                           100 * in_op / host);
    }
    tpa_append_string(&remedy, remedy_for(a, launches / steps));
    /* Other profilers' frames are ranges that the program marks. */
    bool has_stacks = !tpa_known(summary, SUMMARY_PROFILER) ||
                      tpa_equal(tpa_get_text(summary, SUMMARY_PROFILER), TPA_PYTORCH);
    if (has_stacks && tpa_get(summary, SUMMARY_PYTHON_FRAME_COUNT))
        tpa_append_string(&remedy, " Recording stacks slows the host too: confirm without with_stack.");
    tpa_add_finding(a, (tpa_finding){"The GPU waits for the host to launch work", evidence.data, place,
                                     remedy.data, "critical_ops", name});
    tpa_claim_host_time(a, time, false);
}

/* The rank that is last at most collectives, if its GPU also idles clearly more than the others'. */
static tpa_row rank_with_slow_host(const tpa_advisor *a, double *peers_idle)
{
    static const double clearly_more = 1.25;
    const tpa_table *ranks = tpa_advisor_table(a, RANKS_TABLE);
    tpa_row last = tpa_mostly_last_rank(a);
    if (!last.cells)
        return last;
    *peers_idle =
        (double)(tpa_table_sum(ranks, RANKS_IDLE_US) - tpa_get(last, RANKS_IDLE_US)) / (a->ranks - 1);
    return tpa_get_real(last, RANKS_IDLE_US) > clearly_more * *peers_idle ? last : (tpa_row){0};
}

void tpa_list_launch_bound(tpa_advisor *a)
{
    tpa_finding *found = tpa_is_of_stragglers_alone(a) ? NULL : tpa_list_from_ranks(a);
    double peers_idle = 0;
    tpa_row slow = rank_with_slow_host(a, &peers_idle);
    if (!found || !slow.cells)
        return;
    found->title = tpa_format(a->arena, "%s, most on rank %" PRId64, found->title, tpa_get(slow, RANKS_RANK));
    found->evidence = tpa_format(a->arena, "%s %s, and its GPU idles for %s against the others' %s.",
                                 found->evidence, tpa_last_phrase(a, slow),
                                 tpa_timed(a, tpa_get_real(slow, RANKS_IDLE_US)), tpa_timed(a, peers_idle));
}
