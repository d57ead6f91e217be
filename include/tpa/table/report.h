/* A command's whole result: tables and sentences, ready for any writer. */
#ifndef TPA_REPORT_H
#define TPA_REPORT_H

#include "tpa/base/text.h"
#include "tpa/table/table.h"

/* The version of saved reports: the "tpa_report" key. */
enum { TPA_REPORT_VERSION = 1 };
/* Among a report's built-in rules. Raise it in a release that derives any figure differently, so that a diff
 * does not take that for a change in the program. */
#define TPA_METHOD "2"

typedef struct {
    const char *code, *message;
    int64_t count;
} tpa_warning;

typedef struct {
    const char *key, *value;
} tpa_setting;

typedef TPA_VEC(tpa_setting) tpa_settings;

/* NULL when absent. */
const char *tpa_find_setting(const tpa_settings *settings, const char *key);

/* The first key whose value differs or that only one side has; NULL when there is none. `ignored` is a list
 * of keys that ends with NULL, or is NULL. */
const char *tpa_unlike_setting(const tpa_settings *a, const tpa_settings *b, const char *const *ignored);

/* Owns its tables and text. All text is valid UTF-8. */
typedef struct {
    tpa_arena *arena;
    const char *command;
    tpa_strings inputs;
    tpa_strings labels;     /* a diff's two sides */
    tpa_settings selection; /* the filters that were applied */
    /* What else shaped the figures, by option: a value, or a digest of files. A report that has no built-in
     * rules was saved before these were recorded, so its own rules are unknown. */
    tpa_settings own_rules, built_in_rules;
    bool complete;                 /* no table or row was cut */
    bool is_saved;                 /* some of it was read from a saved report, and not from a trace */
    bool has_gpu_events;           /* then the default text leaves out the TPA_WITHOUT_GPU tables */
    tpa_strings headlines;         /* the answer, in a few sentences */
    tpa_strings notes;             /* routine facts */
    TPA_VEC(tpa_warning) warnings; /* damage and lost data */
    tpa_table *summary;            /* one row */
    TPA_VEC(tpa_table *) tables;   /* TPA_STATE ones too */
} tpa_report;

/* A list of schemas that ends with NULL. */
typedef const tpa_schema *const *tpa_schemas;

tpa_report *tpa_report_new(const char *command, const tpa_schema *summary);
/* Accepts NULL. */
void tpa_report_free(tpa_report *report);

tpa_row tpa_summary(const tpa_report *report);
/* The report's table of that schema, added if need be. */
tpa_table *tpa_report_table(tpa_report *report, const tpa_schema *schema);
/* NULL when absent. */
tpa_table *tpa_report_find(const tpa_report *report, const char *name);
void tpa_report_remove(tpa_report *report, const tpa_table *table);
/* Finishes every table, drops the empty ones, and orders the rest as in `order`. */
void tpa_report_finish(tpa_report *report, tpa_schemas order);

/* Adds the source's warnings, and takes its inputs, selection and rules where the report has none. */
void tpa_report_inherit(tpa_report *report, const tpa_report *source);
/* Whether the default text shows the table. */
bool tpa_is_brief(const tpa_report *report, const tpa_table *table);

/* State that is built for the page alone, and never saved. */
static inline bool tpa_is_page_only(const tpa_table *table)
{
    return (table->schema->flags & TPA_STATE) && (table->schema->flags & TPA_ON_REQUEST);
}

/* A copy that the report owns, made valid UTF-8. */
const char *tpa_report_text(tpa_report *report, const char *text);
/* Adds a copy to one of the report's lists of settings, unless the value is NULL or the key is there. */
void tpa_report_set(tpa_report *report, tpa_settings *settings, const char *key, const char *value);
/* Adds a sentence to one of the report's lists, unless it is there already. */
TPA_PRINTF(3) void tpa_report_say(tpa_report *report, tpa_strings *list, const char *format, ...);
/* The code must be in tpa_warning_kinds. */
TPA_PRINTF(4)
void tpa_report_warn(tpa_report *report, const char *code, int64_t count, const char *format, ...);
/* Adds another report's warning, after `prefix`. Its code may be one that only a newer tpa knows. */
void tpa_report_copy_warning(tpa_report *report, const char *prefix, const tpa_warning *warning);
#define TPA_NOTE(report, ...) tpa_report_say(report, &(report)->notes, __VA_ARGS__)
#define TPA_HEADLINE(report, ...) tpa_report_say(report, &(report)->headlines, __VA_ARGS__)

#endif
