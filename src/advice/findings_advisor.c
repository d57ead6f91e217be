/* What every finder uses: the measured figures, what the run already does, and phrases. */
#include "tpa/advice/findings.h"

#include "tpa/trace/profilers.h"

#include <math.h>
#include <stdio.h>

/* A finding must be worth this share of the elapsed time, which is more than runs usually differ by. */
static const double smallest_share = 0.04;

bool tpa_is_worth_saying(const tpa_advisor *a, double recoverable)
{
    return recoverable > 0 && recoverable >= smallest_share * a->elapsed;
}

bool tpa_is_host_time_worth_saying(const tpa_advisor *a, double recoverable)
{
    /* The profiler slows the host, so its general slowness must be larger to be believed. */
    static const double smallest_host_share = 0.1;
    return recoverable > 0 && recoverable >= smallest_host_share * a->elapsed;
}

bool tpa_add_finding(const tpa_advisor *a, tpa_finding finding)
{
    if (finding.is_whole && a->whole_elapsed > 0)
        finding.recoverable *= a->elapsed / a->whole_elapsed;
    bool matters =
        finding.recoverable > 0 && tpa_is_worth_saying(a, fmax(finding.recoverable, finding.explains));
    if (!isnan(finding.recoverable) && !matters)
        return false;
    if (finding.recoverable > a->elapsed)
        finding.recoverable = a->elapsed;
    TPA_PUSH(a->arena, *a->found, finding);
    return true;
}

bool tpa_has_finding(const tpa_advisor *a, const char *kind)
{
    TPA_EACH (finding, *a->found)
        if (tpa_equal(finding->kind, kind))
            return true;
    return false;
}

double tpa_per_rank(const tpa_advisor *a, tpa_row row, const char *key)
{
    return (double)tpa_get(row, key) / a->ranks;
}

double tpa_sum_per_rank(const tpa_advisor *a, const char *table, const char *key)
{
    return (double)tpa_table_sum(tpa_advisor_table(a, table), key) / a->ranks;
}

double tpa_measured(const tpa_advisor *a, tpa_row row, const char *key)
{
    enum { LONGEST_KEY = 64 };
    char warm_key[LONGEST_KEY];
    snprintf(warm_key, sizeof warm_key, "warm_%s", key);
    return tpa_per_rank(a, row, a->is_warm ? warm_key : key);
}

/* Reports of the first release lack the tables and columns that came with rank_sum_us. */
static bool is_detailed(const tpa_advisor *a)
{
    return tpa_table_sum(tpa_advisor_table(a, "critical_path"), "rank_sum_us") > 0;
}

double tpa_on_path(const tpa_advisor *a, const char *class_name)
{
    tpa_row row = tpa_table_lookup(tpa_advisor_table(a, "critical_path"), "class", class_name);
    /* With several ranks, time_us is of the path that crosses them. */
    if (!a->is_warm && is_detailed(a))
        return tpa_per_rank(a, row, "rank_sum_us");
    return tpa_measured(a, row, "time_us");
}

double tpa_measured_sum(const tpa_advisor *a, const char *table, const char *key)
{
    return tpa_sum_per_rank(a, table, a->is_warm ? tpa_format(a->arena, "warm_%s", key) : key);
}

tpa_row tpa_most_measured(const tpa_advisor *a, const char *table, const char *key)
{
    const tpa_table *rows = tpa_advisor_table(a, table);
    tpa_row best = {0};
    for (size_t i = 0; i < tpa_row_count(rows); i++)
        if (tpa_measured(a, tpa_row_at(rows, i), key) > tpa_measured(a, best, key))
            best = tpa_row_at(rows, i);
    return best;
}

static double devices_per_rank(const tpa_advisor *a)
{
    return fmax(1, (double)tpa_row_count(tpa_advisor_table(a, "devices")) / a->ranks);
}

double tpa_idle_for(const tpa_advisor *a, const char *cause)
{
    if (!is_detailed(a))
        return INFINITY;
    tpa_row row = tpa_table_lookup(tpa_advisor_table(a, "idle_causes"), "cause", cause);
    return tpa_measured(a, row, "idle_us") / devices_per_rank(a);
}

double tpa_pause_time(const tpa_advisor *a, tpa_row pause)
{
    return tpa_measured(a, pause, "idle_us") / devices_per_rank(a);
}

void tpa_claim_host_time(tpa_advisor *a, double time, bool is_in_pauses)
{
    a->host_explained += fmin(time, a->host_left);
    a->host_left = fmax(0, a->host_left - time);
    if (is_in_pauses)
        a->pauses_left -= time;
    a->pauses_left = fmax(0, fmin(a->pauses_left, a->host_left));
}

bool tpa_name_has(tpa_subject subject, const char *name, tpa_trait trait)
{
    return name && tpa_match_trait(tpa_built_in_traits(), subject, name, trait).label;
}

static bool any_name_has(const tpa_advisor *a, const char *table, tpa_subject subject, tpa_trait trait)
{
    const tpa_table *rows = tpa_advisor_table(a, table);
    for (size_t i = 0; i < tpa_row_count(rows); i++)
        if (tpa_name_has(subject, tpa_get_text(tpa_row_at(rows, i), "name"), trait))
            return true;
    return false;
}

static void find_habits(tpa_advisor *a)
{
    tpa_row summary = tpa_summary(a->run);
    a->runs_graphs = tpa_get(summary, "replay_time_us") > tpa_get(summary, "gpu_time_us") / 2;
    a->is_compiled = any_name_has(a, "kernels", TPA_OF_GPU, TPA_IS_COMPILED) ||
                     any_name_has(a, "cpu_ops", TPA_OF_OP, TPA_IS_COMPILED) ||
                     any_name_has(a, "annotations", TPA_OF_ANNOTATION, TPA_IS_COMPILED);
    a->engine = tpa_get_text(tpa_row_at(tpa_advisor_table(a, "between_steps"), 0), "engine");
    a->is_serving = a->engine != NULL;
    const char *profiler = tpa_get_text(summary, "profiler");
    a->is_pytorch = !profiler || tpa_equal(profiler, TPA_PYTORCH) ||
                    (tpa_get(summary, "cpu_op_count") && !tpa_equal(profiler, TPA_JAX));
    static const char *const serving_phases[] = {"prefill", "decode", "mixed"};
    for (size_t i = 0; i < TPA_COUNT(serving_phases); i++)
        a->is_serving |=
            tpa_table_lookup(tpa_advisor_table(a, "phases"), "phase", serving_phases[i]).cells != NULL;
}

/* The host can be on the critical path while the GPU works off a queue. Only the GPU's idle time can be won.
 */
static void find_host_time(tpa_advisor *a)
{
    double busy = tpa_sum_per_rank(a, "devices", "busy_us") / devices_per_rank(a);
    double idle = tpa_idle_for(a, "host") + tpa_idle_for(a, "launch_delay");
    if (!is_detailed(a))
        idle = a->elapsed - busy - tpa_on_path(a, "data_loading");
    a->host_left = fmax(0, fmin(tpa_on_path(a, "host") + tpa_on_path(a, "launch_delay"), idle));
    a->pauses_left = fmin(a->host_left, tpa_measured_sum(a, "pauses", "idle_us") / devices_per_rank(a));
}

tpa_advisor tpa_advisor_of(tpa_arena *arena, tpa_report *run)
{
    tpa_advisor a = {run, arena, TPA_NEW(arena, tpa_findings, 1),
                     fmax(1, (double)tpa_get(tpa_summary(run), "rank_count"))};
    double warm = tpa_sum_per_rank(&a, "critical_path", "warm_time_us");
    a.whole_elapsed = tpa_sum_per_rank(&a, "critical_path", is_detailed(&a) ? "rank_sum_us" : "time_us");
    a.is_warm = warm > 0;
    a.elapsed = a.is_warm ? warm : a.whole_elapsed;
    find_habits(&a);
    find_host_time(&a);
    return a;
}

const char *tpa_overlap_remedy(const tpa_advisor *a)
{
    if (!tpa_is_worth_saying(a, tpa_measured_sum(a, "syncs", "stall_us")))
        return "The host hardly waits for the GPU, so async or overlap scheduling has no more to hide it "
               "behind: make that work cheaper, or the batch larger.";
    if (tpa_equal(a->engine, "vllm"))
        return "vLLM hides such work behind the previous step with --async-scheduling.";
    if (tpa_equal(a->engine, "sglang"))
        return "SGLang's overlap scheduler hides such work behind the previous step: check that it is on, "
               "with no --disable-overlap-schedule.";
    return "Let the server prepare the next step while the GPU runs this one: --async-scheduling in vLLM, "
           "the overlap scheduler in SGLang and TensorRT-LLM.";
}

const char *tpa_counted(const tpa_advisor *a, double count, const char *noun)
{
    double whole = fmax(1, round(count));
    return tpa_format(a->arena, "%.0f %s%s", whole, noun, whole == 1 ? "" : "s");
}

const char *tpa_timed(const tpa_advisor *a, double ns)
{
    return tpa_format_time(a->arena, ns);
}

/* An absolute path is mostly where the package was installed: three of its parts find the file. */
static const char *short_source(const char *source)
{
    enum { PARTS_KEPT = 3 };
    if (source[0] != '/')
        return source;
    const char *start = source + strlen(source);
    for (int parts = 0; start > source && parts < PARTS_KEPT;)
        parts += *--start == '/';
    return start > source ? start + 1 : source;
}

const char *tpa_place_phrase(const tpa_advisor *a, tpa_row row, const char *op)
{
    tpa_text place = {.arena = a->arena};
    const char *module = tpa_get_text(row, "module");
    if (op)
        tpa_append_string(&place, op);
    if (module)
        tpa_append_item(&place, " in ", strrchr(module, '/') ? strrchr(module, '/') + 1 : module);
    if (tpa_known(row, "source"))
        tpa_append_item(&place, " at ", short_source(tpa_get_text(row, "source")));
    return place.data;
}
