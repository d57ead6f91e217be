/* Findings: the few things most worth fixing. They are read from the finished tables, so a run of many
 * ranks and a saved report get the same ones.
 *
 * To add a kind, define a tpa_finder in a new src/run/find_*.c: the build finds it by its type. */
#ifndef TPA_ADVICE_FINDINGS_H
#define TPA_ADVICE_FINDINGS_H

#include "tpa/rules/traits.h"
#include "tpa/table/report.h"

typedef struct {
    const char *kind, *title, *evidence, *place, *remedy;
    double recoverable;          /* nanoseconds per rank; NAN for a finding that is not about time */
    const char *table, *subject; /* where the evidence is, and text that picks its row; may be NULL */
    bool is_whole;               /* `recoverable` is of the whole selection, cold steps included */
    bool is_urgent;              /* it goes before all that save time */
    /* The time that it accounts for, where that is more than a fix can save. It then decides whether the
     * finding is worth saying. */
    double explains;
} tpa_finding;

typedef TPA_VEC(tpa_finding) tpa_findings;

/* What findings are measured on: the warm steps, or without any, the whole selection. */
typedef struct {
    tpa_report *run;
    tpa_arena *arena; /* for scratch and text */
    tpa_findings *found;
    double ranks;
    bool is_warm;
    double elapsed, whole_elapsed; /* per rank: of what is measured, and of the selection */
    double host_left;              /* what the GPU waits for the host, and no finder has yet explained */
    double host_explained;         /* the rest of that wait */
    double pauses_left;            /* the part of host_left in long pauses */

    /* What the run already does, and so needs no advice to do. */
    bool runs_graphs; /* for most of its GPU time */
    bool is_compiled;
    bool is_serving;
    bool is_pytorch;    /* as far as the trace shows, so that its options can be named */
    const char *engine; /* the server's label in the name traits, in lower case; NULL when unknown */
} tpa_advisor;

typedef struct tpa_finder {
    int position; /* lowest first, so that a specific cause can go before a general one; no two are equal */
    void (*find)(tpa_advisor *a);
} tpa_finder;

/* The arena holds all that it needs. */
tpa_advisor tpa_advisor_of(tpa_arena *arena, tpa_report *run);

/* Whether a finding that saves this much of what is measured would be shown. */
bool tpa_is_worth_saying(const tpa_advisor *a, double recoverable);
bool tpa_is_host_time_worth_saying(const tpa_advisor *a, double recoverable);
/* Adds it if it is worth saying, and returns whether it did. */
bool tpa_add_finding(const tpa_advisor *a, tpa_finding finding);
bool tpa_has_finding(const tpa_advisor *a, const char *kind);

static inline const tpa_table *tpa_advisor_table(const tpa_advisor *a, const char *name)
{
    return tpa_report_find(a->run, name);
}

/* These give 0 for a missing table, row or value. */

double tpa_per_rank(const tpa_advisor *a, tpa_row row, const char *key);
double tpa_sum_per_rank(const tpa_advisor *a, const char *table, const char *key);
/* Per rank, in what is measured: with warm steps that is the column "warm_KEY", which must exist. */
double tpa_measured(const tpa_advisor *a, tpa_row row, const char *key);
/* The measured time of a class of the critical path. */
double tpa_on_path(const tpa_advisor *a, const char *class_name);

double tpa_measured_sum(const tpa_advisor *a, const char *table, const char *key);
/* The row with most of that, or none when all have 0. */
tpa_row tpa_most_measured(const tpa_advisor *a, const char *table, const char *key);
/* What a mean device idles for that cause of idle_causes; INFINITY where the report does not say. */
double tpa_idle_for(const tpa_advisor *a, const char *cause);
/* A mean device's measured time in a row of the pauses table. */
double tpa_pause_time(const tpa_advisor *a, tpa_row pause);
/* Takes up to `time` of the host's, so that no later finder blames it again. Long stretches are taken from
 * the pauses too. */
void tpa_claim_host_time(tpa_advisor *a, double time, bool is_in_pauses);

/* By the built-in rules. `name` may be NULL. */
bool tpa_name_has(tpa_subject subject, const char *name, tpa_trait trait);
/* The server's option that hides its host work behind the GPU's, if that could help, as a sentence. */
const char *tpa_overlap_remedy(const tpa_advisor *a);
/* "1 call", "12 calls". */
const char *tpa_counted(const tpa_advisor *a, double count, const char *noun);
const char *tpa_timed(const tpa_advisor *a, double ns);
/* "OP in MODULE at SOURCE", from as much of that as the row has; `op` may be NULL. NULL for nothing. */
const char *tpa_place_phrase(const tpa_advisor *a, tpa_row row, const char *op);

#endif
