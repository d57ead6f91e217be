/* What the finders of one rank use: building their scenarios, and the host's time that is left to explain. */
#include "advisor.h"

#include "tpa/link/timing.h"

#include <math.h>

static const tpa_column columns[] = {
    TPA_RANK_COLUMN,
    {"kind", TPA_TEXT, TPA_KEY, 0, "As in findings, or the name of a note"},
    {"stored_title", TPA_TEXT, TPA_KEY, 0, "Of a finding that an earlier release saved without a scenario"},
    {"stored_us", TPA_TIME, TPA_SUM, 0, "Its saving, summed over that report's ranks"},
    {"saving_us", TPA_TIME, TPA_SUM, TPA_MEASURE, "What it saves the rank alone"},
    {"note", TPA_TEXT, TPA_HEAVIEST, 0, "In place of a finding, for what is no fault of the program"},
    {"title", TPA_TEXT, TPA_HEAVIEST, 0, "As in findings"},
    {"evidence", TPA_TEXT, TPA_HEAVIEST, 0, "As in findings"},
    {"place", TPA_TEXT, TPA_HEAVIEST, 0, "As in findings"},
    {"remedy", TPA_TEXT, TPA_HEAVIEST, 0, "As in findings"},
    {"table", TPA_TEXT, TPA_HEAVIEST, 0, "As in findings"},
    {"subject", TPA_TEXT, TPA_HEAVIEST, 0, "As in findings"},
};

const tpa_schema tpa_rank_findings_schema = {"rank_findings", "Rank findings",
                                             "What each rank alone would be told", TPA_COLUMNS(columns),
                                             TPA_STATE | TPA_PER_RANK};

/* Less than this share of a rank's time moves no run's saving by more than its rounding. */
static const double least_share_priced = 0.005;

bool tpa_is_worth_pricing(const tpa_advisor *a, double time)
{
    return tpa_is_asked_for(a) || (time > 0 && time >= least_share_priced * a->elapsed);
}

tpa_scenario tpa_new_fix(const tpa_advisor *a)
{
    return tpa_scenario_new(tpa_arena_branch(a->arena), a->rank->schedule);
}

bool tpa_can_be_fixed(const tpa_advisor *a, const tpa_work *work)
{
    return tpa_is_timing_reliable(a->rank->linked, work) && !tpa_is_start_up_work(a->rank->linked, work) &&
           tpa_kept_share(&a->rank->listed, work) == 1;
}

bool tpa_is_open_to_advice(const tpa_advisor *a, const tpa_work *work)
{
    const tpa_rank_advice *rank = a->rank;
    return tpa_is_work_selected(rank->linked, work) && tpa_can_be_fixed(a, work) &&
           (!rank->steps.main_count || rank->steps.is_measured[tpa_step_of(rank->linked, work)]);
}

double tpa_remove_work(const tpa_advisor *a, tpa_scenario *fix, tpa_trait trait)
{
    const tpa_linked *linked = a->rank->linked;
    bool occurs = false;
    TPA_EACH (kernel, linked->kernels)
        occurs |= tpa_has_trait(linked, TPA_OF_GPU, kernel->name, trait);
    double time = 0;
    for (const tpa_work *work = linked->work.items; occurs && work < linked->work.items + linked->work.count;
         work++) {
        if (!tpa_has_trait(linked, TPA_OF_GPU, work->event->span.name, trait) || !tpa_can_be_fixed(a, work))
            continue;
        tpa_scale_work(fix, work, 0);
        time += tpa_is_open_to_advice(a, work) ? (double)tpa_exclusive_time(linked, work) : 0;
    }
    return time;
}

void tpa_add_excuse(const tpa_advisor *a, const char *name, double time, const char *note)
{
    tpa_row row = tpa_job_row(a->rank->job, &tpa_rank_findings_schema);
    tpa_put_text(row, "kind", name);
    tpa_put_real(row, "saving_us", time);
    tpa_put_text(row, "note", note);
    tpa_row_commit(row);
}

bool tpa_name_has(const tpa_advisor *a, tpa_subject subject, const char *name, tpa_trait trait)
{
    return name && tpa_match_trait(a->rank->linked->rules_of_traits, subject, name, trait).label;
}

tpa_path_work tpa_work_on_path(const tpa_advisor *a, tpa_trait trait, const char *path_class)
{
    const tpa_table *critical = tpa_advisor_table(a, CRITICAL_OPS_TABLE);
    tpa_path_work work = {0};
    for (size_t i = 0; i < tpa_row_count(critical); i++) {
        tpa_row row = tpa_row_at(critical, i);
        if ((path_class && !tpa_equal(tpa_get_text(row, CRITICAL_OPS_CLASS), path_class)) ||
            !tpa_name_has(a, TPA_OF_GPU, tpa_get_text(row, CRITICAL_OPS_NAME), trait))
            continue;
        double time = tpa_measured(a, row, CRITICAL_OPS_PATH_TIME_US);
        work.time += time;
        work.count += tpa_measured(a, row, CRITICAL_OPS_COUNT);
        if (time > tpa_measured(a, work.worst, CRITICAL_OPS_PATH_TIME_US))
            work.worst = row;
    }
    return work;
}

double tpa_device_count(const tpa_advisor *a)
{
    return fmax(1, (double)tpa_row_count(tpa_advisor_table(a, DEVICES_TABLE)));
}

double tpa_idle_for(const tpa_advisor *a, const char *cause)
{

    tpa_row row = tpa_table_lookup(tpa_advisor_table(a, IDLE_CAUSES_TABLE), IDLE_CAUSES_CAUSE, cause);
    return tpa_measured(a, row, IDLE_CAUSES_IDLE_US) / tpa_device_count(a);
}

double tpa_pause_time(const tpa_advisor *a, tpa_row pause)
{
    return tpa_measured(a, pause, PAUSES_IDLE_US) / tpa_device_count(a);
}

void tpa_claim_host_time(tpa_advisor *a, double time, bool is_in_pauses)
{
    a->rank->host_explained += fmin(time, a->rank->host_left);
    a->rank->host_left = fmax(0, a->rank->host_left - time);
    if (is_in_pauses)
        a->rank->pauses_left -= time;
    a->rank->pauses_left = fmax(0, fmin(a->rank->pauses_left, a->rank->host_left));
}

const char *tpa_overlap_remedy(const tpa_advisor *a)
{
    if (!tpa_is_worth_saying(a, tpa_measured_sum(a, SYNCS_STALL_US)))
        return "The host hardly waits for the GPU, so async or overlap scheduling has no more to hide it "
               "behind: make that work cheaper, or the batch larger.";
    if (tpa_equal(a->rank->engine, "vllm"))
        return "vLLM's async scheduling hides such work behind the previous step. It is the default: drop "
               "any --no-async-scheduling, or in older releases add --async-scheduling.";
    if (tpa_equal(a->rank->engine, "sglang"))
        return "SGLang's overlap scheduler hides such work behind the previous step: check that it is on, "
               "with no --disable-overlap-schedule.";
    return "Let the server prepare the next step while the GPU runs this one: async scheduling in vLLM, "
           "the overlap scheduler in SGLang and TensorRT-LLM.";
}
