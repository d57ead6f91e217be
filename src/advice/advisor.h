/* What a finder is given. It names what would shrink, the simulator prices that, and the finder then puts it
 * into words. To add a kind, write a find_KIND.c and give it a row in finders.c.
 *
 * Most finders look at one rank, with its trace at hand. Their scenarios and words go into the rank's report,
 * and the run lists those that are still worth it when all ranks are simulated together. The others look at
 * the run. */
#ifndef TPA_ADVICE_ADVISOR_H
#define TPA_ADVICE_ADVISOR_H

#include "tpa/advice/findings.h"
#include "tpa/analysis/analysis.h"
#include "tpa/table/fields.h"

typedef struct {
    const char *title, *evidence, *place, *remedy;
    const char *table, *subject; /* where the evidence is, and text that picks its row; may be NULL */
    bool is_urgent;              /* it goes before all that save time */
    /* The advisor fills these in. */
    const char *kind;
    double saving;             /* nanoseconds a rank; NAN for a finding that is not about time */
    tpa_run_scenario scenario; /* the run's part */
} tpa_finding;

typedef struct {
    tpa_scenario scenario;
    const char *name;
    bool owns_scenario; /* nothing else reads its `kept` */
} tpa_unsaved_fix;

typedef struct {
    tpa_job *job;
    const tpa_linked *linked;
    const tpa_schedule *schedule;
    tpa_joined_run alone; /* the rank as a run of one */
    tpa_measured_steps steps;
    tpa_scenario listed, *asked; /* the remedies of the findings so far, and those of --fix */
    TPA_VEC(tpa_unsaved_fix) unsaved;
    tpa_cover *spared; /* by process; NULL until needed */
    size_t listed_count;
    tpa_variant first_listed; /* which is all of them, if it stays the only one */
    double host_left;         /* what the GPU waits for the host, and no finder has yet explained */
    double host_explained;    /* the rest of that wait */
    double pauses_left;       /* the part of host_left in long pauses */
    /* What the program already does, and so needs no advice to do. */
    bool runs_graphs; /* for most of its GPU time */
    bool is_compiled;
    bool is_pytorch;    /* as far as the trace shows, so that its options can be named */
    const char *engine; /* the server's label in the name traits, in lower case; NULL when unknown */
} tpa_rank_advice;

typedef struct {
    const tpa_report *report;
    tpa_arena *arena; /* for scratch and text */
    const tpa_analysis_options *options;
    tpa_rank_advice *rank; /* one of these two is NULL */
    tpa_run_results *run;
    double ranks;
    double elapsed; /* of what findings are measured on: a rank's warm steps, or without any, the selection */
    double start_up; /* the part of that which a note calls start-up; savings are judged against the rest */
    bool is_warm, is_serving;
    const struct tpa_finder *finder; /* the one at work */
    tpa_finding priced;              /* what it has had priced */
    TPA_VEC(tpa_finding) found;
} tpa_advisor;

typedef void tpa_find(tpa_advisor *a);

typedef struct tpa_finder {
    const char *kind;
    tpa_find *in_rank, *in_run; /* either may be NULL */
    const char *needs[4];       /* the earlier kinds that it asks tpa_has_finding about */
    bool is_of_collectives;     /* the run's graphs alone give it */
    bool is_not_about_time;     /* so --fix cannot take it */
    bool changes_precision;     /* as --to-dtype does, so the two would count one gain twice */
} tpa_finder;

/* A specific cause comes before a general one. Ends with a NULL kind. */
extern const tpa_finder tpa_finders[];
/* NULL for an unknown kind. */
const tpa_finder *tpa_finder_of(const char *kind);

tpa_advisor tpa_advisor_of(tpa_arena *arena, const tpa_report *report, const tpa_analysis_options *options,
                           const tpa_joined_run *joined);
/* Whether a finding that saves this much of what is measured would be listed. */
bool tpa_is_worth_saying(const tpa_advisor *a, double saving);
bool tpa_is_host_time_worth_saying(const tpa_advisor *a, double saving);
/* Whether --fix names the finder's kind. Then it must build its scenario, however little that is worth. */
bool tpa_is_asked_for(const tpa_advisor *a);
/* Lists the finding, with the price that it was last given. */
void tpa_add_finding(tpa_advisor *a, tpa_finding finding);
/* Fills title, evidence, place, remedy, table and subject. */
void tpa_put_words(tpa_row row, const tpa_finding *finding);
/* NULL when that kind is not listed. */
const tpa_finding *tpa_has_finding(const tpa_advisor *a, const char *kind);

/* In a rank (rank_advisor.c and rank_pricing.c). */

/* Whether a cause that accounts for this much time is worth a scenario. */
bool tpa_is_worth_pricing(const tpa_advisor *a, double time);
tpa_scenario tpa_new_fix(const tpa_advisor *a);
/* Has the remedy saved under the finder's kind, and takes it over. `transfers` is the run's part, as in a
 * tpa_run_scenario, or NULL. Returns whether the finder should go on to add its finding: when the evidence
 * shows this cause, and what it saves the rank alone is worth saying. */
bool tpa_price_fix_with(tpa_advisor *a, tpa_scenario *fix, const float *transfers, bool is_shown);

static inline bool tpa_price_fix(tpa_advisor *a, tpa_scenario *fix, bool is_shown)
{
    return tpa_price_fix_with(a, fix, NULL, is_shown);
}

/* Whether findings are measured on the event, its time can be trusted, and no listed remedy has changed it.
 */
bool tpa_is_open_to_advice(const tpa_advisor *a, const tpa_work *work);
/* The same but for the steps: a remedy applies to the cold ones too. */
bool tpa_can_be_fixed(const tpa_advisor *a, const tpa_work *work);
/* Makes those events take no time whose name has the trait. Returns what they took of what is measured. */
double tpa_remove_work(const tpa_advisor *a, tpa_scenario *fix, tpa_trait trait);
/* Takes away what the thread does at those times, apart from data loading, the profiler's work, start-up and
 * what a listed remedy has taken. Frees `times`. */
void tpa_remove_own_work(const tpa_advisor *a, tpa_scenario *fix, uint32_t track, tpa_cover times);
/* The same for all threads, or all that launch work. `times` is by process, and is changed. */
void tpa_remove_work_of_processes(const tpa_advisor *a, tpa_scenario *fix, tpa_cover *times,
                                  bool only_launching);
/* Says what is no fault of the program. The run takes such a note from the rank that has most `time`. */
void tpa_add_excuse(const tpa_advisor *a, const char *name, double time, const char *note);
double tpa_device_count(const tpa_advisor *a);
/* What a mean device idles for that cause of idle_causes. */
double tpa_idle_for(const tpa_advisor *a, const char *cause);
/* A mean device's measured time in a row of the pauses table. */
double tpa_pause_time(const tpa_advisor *a, tpa_row pause);
/* Takes up to `time` of the host's, so that no later finder blames it again. Long stretches are taken from
 * the pauses too. */
void tpa_claim_host_time(tpa_advisor *a, double time, bool is_in_pauses);
/* Whether the recording holds one step, and so nothing of the step before. */
static inline bool tpa_has_lone_step(const tpa_advisor *a)
{
    return a->rank->linked->steps.count == 2;
}

/* The pauses that are start-up, or the others. A process's threads wait for each other, so they share them.
 */
tpa_cover *tpa_pauses_by_process(const tpa_advisor *a, bool is_start_up);
/* By the user's traits too. `name` may be NULL. */
bool tpa_name_has(const tpa_advisor *a, tpa_subject subject, const char *name, tpa_trait trait);
/* The server's option that hides its host work behind the GPU's, if that could help, as a sentence. */
const char *tpa_overlap_remedy(const tpa_advisor *a);

extern const tpa_schema tpa_rank_findings_schema;
/* After the last finder: saves the remedies that are left, and the listed ones together. */
void tpa_save_fixes(const tpa_advisor *a);
void tpa_advise_rank(tpa_job *job);

/* In the run (run_advisor.c). */

/* Where both change the same thing, the one that saves more holds. */
tpa_run_scenario tpa_combine_scenarios(const tpa_advisor *a, tpa_run_scenario one, tpa_run_scenario other);
/* Of the scenario together with what the ranks saved under that name. */
double tpa_run_saving(const tpa_advisor *a, const char *name, tpa_run_scenario scenario);
/* What tpa_put_words put there. */
tpa_finding tpa_words_in(tpa_row row);
/* Lists those of earlier releases' reports that the run has not found again. */
void tpa_add_stored_findings(tpa_advisor *a);
/* Simulates the scenario, together with what the ranks saved for the finder's kind. Returns the saving. */
double tpa_price_run_fix(tpa_advisor *a, tpa_run_scenario fix);
/* Prices the ranks' own scenarios, and lists the words of the rank that gains most. NULL when not listed. */
tpa_finding *tpa_list_from_ranks(tpa_advisor *a);
/* Whether only stragglers have the finder's kind, so that their own finding says it. */
bool tpa_is_of_stragglers_alone(const tpa_advisor *a);
/* The row of `ranks` that arrives last at most collectives, if one does. */
tpa_row tpa_mostly_last_rank(const tpa_advisor *a);
const char *tpa_last_phrase(const tpa_advisor *a, tpa_row rank);

/* Reading the tables. These give 0 for a missing table, row or value. */

static inline const tpa_table *tpa_advisor_table(const tpa_advisor *a, tpa_table_id table)
{
    return tpa_table_in(a->report, table);
}

double tpa_per_rank(const tpa_advisor *a, tpa_row row, tpa_field_id field);
double tpa_sum_per_rank(const tpa_advisor *a, tpa_field_id field);
/* Per rank, in what is measured: with warm steps that is the column "warm_KEY", which must exist. */
double tpa_measured(const tpa_advisor *a, tpa_row row, tpa_field_id field);
double tpa_measured_sum(const tpa_advisor *a, tpa_field_id field);
/* The row with most of that, or none when all have 0. */
tpa_row tpa_most_measured(const tpa_advisor *a, tpa_field_id field);

typedef struct {
    double time, count;
    tpa_row worst; /* of critical_ops */
} tpa_path_work;

/* The GPU events on the critical path whose names have the trait. A NULL `path_class` takes every class. */
tpa_path_work tpa_work_on_path(const tpa_advisor *a, tpa_trait trait, const char *path_class);
/* The measured time of a class on a rank's own critical path. */
double tpa_on_path(const tpa_advisor *a, tpa_path_class path_class);

/* "1 call", "12 calls". */
const char *tpa_counted(const tpa_advisor *a, double count, const char *noun);
const char *tpa_timed(const tpa_advisor *a, double ns);
/* "OP in MODULE at SOURCE", from as much of that as there is. NULL for nothing. */
const char *tpa_phrase_place(const tpa_advisor *a, const char *op, const char *module, const char *source);
/* The same for a row with the columns module and source, and for a site. */
const char *tpa_place_phrase(const tpa_advisor *a, tpa_row row, const char *op);
const char *tpa_site_phrase(const tpa_advisor *a, const tpa_site *site);

#endif
