/* The terminal's view of a report. */
#ifndef TPA_REPORT_TEXT_H
#define TPA_REPORT_TEXT_H

#include "present.h"
#include "tpa/report/one_step.h"
#include "tpa/report/writers.h"

#define TPA_BOLD "1"
#define TPA_DIM "2"

typedef struct {
    const tpa_report *report;
    const tpa_view *view;
    tpa_arena *arena;
    FILE *out;
    const char *scope; /* what the tables' figures cover, such as "over 6 steps"; may be NULL */
} tpa_terminal;

/* `style` is an SGR parameter, or NULL. The text must be printable. */
void tpa_print_styled(const tpa_terminal *t, const char *style, const char *text);
/* Wraps at blanks; `lead` opens the first line, and the others are indented to match. */
void tpa_print_wrapped(const tpa_terminal *t, const char *style, const char *lead, const char *text);
const char *tpa_printable(tpa_arena *arena, const char *text);
/* Terminal columns that printable text takes. */
size_t tpa_display_width(const char *text);

/* `whole`: with every column that fits, not only the brief ones. */
void tpa_print_table(const tpa_terminal *t, const tpa_table *table, size_t row_limit, bool whole);

void tpa_print_rows(const tpa_terminal *t, const tpa_table *table, tpa_indices rows, bool whole);

/* Whether the GPU is busy for most of a warm step, or without steps of its window. */
bool tpa_is_gpu_bound(const tpa_report *report);
/* The subject, the headlines with the step's budget, and the warnings where the view has them. */
void tpa_print_opening(const tpa_terminal *t);
/* The first `limit` rows of a TPA_PROSE table; those after the first `whole` by their title alone. */
void tpa_print_paragraphs(const tpa_terminal *t, const tpa_table *table, size_t limit, size_t whole);
void tpa_print_notes(const tpa_terminal *t);
/* Nothing when the report has no step_budget. */
void tpa_print_budget(const tpa_terminal *t);
/* A line each for the phases, categories, annotations and runtime calls that matter. */
void tpa_print_digests(const tpa_terminal *t);

typedef struct {
    const char *command, *reason;
} tpa_next_command;

typedef TPA_VEC(tpa_next_command) tpa_next_commands;

tpa_next_commands tpa_find_next_commands(const tpa_terminal *t);
void tpa_print_next_commands(const tpa_terminal *t);

/* Whether it is a report of tpa analyze, whose default text is the first screen. */
static inline bool tpa_is_analysis(const tpa_report *report)
{
    return tpa_equal(report->command, "analyze") && tpa_has_column(tpa_summary(report), "rank_count");
}

/* How many of the table's rows the first screen may show; 0 for none. */
size_t tpa_first_screen_rows(const tpa_report *report, const tpa_table *table);
void tpa_print_first_screen(const tpa_terminal *t);

#endif
