/* The two or three commands most worth running next, given what a report says. */
#include "text.h"

#include "tpa/table/fields.h"
#include <ctype.h>

enum { MOST_COMMANDS = 3 };
/* A longer list of files is shorter for the user to recall than for us to print. */
enum { MOST_INPUTS = 8 };

typedef struct {
    const tpa_terminal *t;
    const char *inputs, *options; /* as shell words */
    tpa_next_commands commands;
} suggester;

static const char *shell_word(tpa_arena *arena, const char *text)
{
    size_t plain = 0;
    while (isalnum((unsigned char)text[plain]) || (text[plain] && strchr("/._-+:=@,", text[plain])))
        plain++;
    if (plain && !text[plain])
        return text;
    tpa_text word = {.arena = arena};
    tpa_append_string(&word, "'");
    for (; *text; text++)
        tpa_append(&word, *text == '\'' ? "'\\''" : text, *text == '\'' ? 4 : 1);
    tpa_append_string(&word, "'");
    return word.data;
}

static void suggest(suggester *s, const char *command, const char *flags, const char *reason)
{
    const char *line =
        tpa_format(s->t->arena, "tpa %s %s%s%s%s", command, s->inputs, *flags ? " " : "", flags, s->options);
    if (s->commands.count < MOST_COMMANDS)
        TPA_PUSH(s->t->arena, s->commands, (tpa_next_command){line, reason});
}

/* The longest word of a kernel's readable name that its full name has too: a pattern with nothing to escape.
 */
static const char *pattern_for(tpa_arena *arena, tpa_row kernel)
{
    enum { LONGEST_PATTERN = 24 };
    const char *name = tpa_get_text(kernel, KERNELS_NAME), *best = "";
    for (const char *at = tpa_get_text(kernel, KERNELS_SHORT_NAME); name && at && *at;) {
        size_t length = 0;
        while (isalnum((unsigned char)at[length]) || at[length] == '_')
            length++;
        const char *word = tpa_copy_string(arena, at, length < LONGEST_PATTERN ? length : LONGEST_PATTERN);
        if (strlen(word) > strlen(best) && strstr(name, word))
            best = word;
        at += length ? length : 1;
    }
    return best;
}

static bool has_row(const tpa_report *report, const char *name, const char *key, const char *text)
{
    const tpa_table *table = tpa_report_find(report, name);
    return tpa_has_column(tpa_row_at(table, 0), key) && tpa_lookup_by_key(table, key, text).cells;
}

/* A pattern for a name that may hold a regex's own signs, as the user's categories can. */
static const char *literal_pattern(tpa_arena *arena, const char *name)
{
    tpa_text pattern = {.arena = arena};
    for (const char *at = name; *at; at++)
        tpa_append_format(&pattern, "%s%c", strchr("\\^$.|?*+()[]{}", *at) ? "\\" : "", *at);
    return pattern.length == strlen(name) ? name : tpa_format(arena, "^%s$", pattern.data);
}

static void suggest_speedup(suggester *s, const char *kind, const char *name)
{
    const char *pattern = literal_pattern(s->t->arena, name);
    const char *speedup = shell_word(s->t->arena, tpa_format(s->t->arena, "%s:%s=2", kind, pattern));
    suggest(s, "project", tpa_format(s->t->arena, "--speedup %s", speedup), "if it were twice as fast");
}

/* Returns the kernel that the first finding names, else the one with most time. */
static tpa_row follow_finding(suggester *s, bool *has_speedup)
{
    const tpa_table *kernels = tpa_table_in(s->t->report, KERNELS_TABLE);
    tpa_row finding = tpa_row_at(tpa_table_in(s->t->report, FINDINGS_TABLE), 0);
    const char *table = tpa_get_text_if_any(finding, "table"),
               *subject = tpa_get_text_if_any(finding, "subject");
    *has_speedup = subject && tpa_equal(table, "parts") && !s->t->report->is_saved;
    if (*has_speedup)
        suggest_speedup(s, "part", subject);
    else if (table && tpa_report_find(s->t->report, table))
        suggest(s, "analyze", tpa_format(s->t->arena, "--table %s", table), "the first finding's evidence");
    tpa_row named = tpa_table_lookup(kernels, KERNELS_SHORT_NAME, tpa_get_text(finding, FINDINGS_PLACE));
    return named.cells ? named : tpa_row_at(kernels, 0);
}

/* A saved report can only be shown: other filters or rules, project and inspect need the trace. */
static bool can_add(const suggester *s, const char *option)
{
    return !s->t->report->is_saved && !tpa_find_setting(&s->t->view->options, option);
}

/* No tuning makes a copy or a wait faster, and copies are often the weights, which load once. Where they
 * matter, a finding says so. */
static bool is_tunable(const char *category)
{
    return category && !tpa_equal(category, "memory") && !tpa_equal(category, "wait");
}

static tpa_row heaviest_tunable_category(const tpa_report *report)
{
    const tpa_table *categories = tpa_table_in(report, CATEGORIES_TABLE);
    for (size_t i = 0; i < tpa_row_count(categories); i++)
        if (is_tunable(tpa_get_text(tpa_row_at(categories, i), CATEGORIES_CATEGORY)))
            return tpa_row_at(categories, i);
    return (tpa_row){0};
}

/* Then faster kernels project next to nothing, however busy the GPU is. */
static bool is_paced_by_host(const tpa_report *report)
{
    static const double most_of_path = 0.75;
    const tpa_table *path = tpa_table_in(report, CRITICAL_PATH_TABLE);
    tpa_field_id time =
        tpa_table_sum(path, CRITICAL_PATH_WARM_TIME_US) ? CRITICAL_PATH_WARM_TIME_US : CRITICAL_PATH_TIME_US;
    return (double)tpa_get(tpa_table_lookup(path, CRITICAL_PATH_CLASS, "host"), time) >
           most_of_path * (double)tpa_table_sum(path, time);
}

static void suggest_for_gpu(suggester *s)
{
    const double large_share = 10; /* percent of the GPU time, with which a kernel stands out */
    const tpa_report *report = s->t->report;
    bool is_serving =
        has_row(report, "phases", "phase", "decode") || has_row(report, "phases", "phase", "prefill");
    if (is_serving && can_add(s, "model-config") && tpa_summary_value(report, "layer_count") > 0 &&
        !(tpa_summary_value(report, "step_floor_us") > 0))
        suggest(s, "analyze", "--model-config config.json", "the floor of a step");
    bool has_speedup;
    tpa_row kernel = follow_finding(s, &has_speedup);
    if (can_add(s, "step") && can_add(s, "instance") && has_row(report, "steps", "status", "slow"))
        suggest(s, "analyze", "--step slowest", "the slowest step alone");
    if (report->is_saved || !tpa_is_gpu_bound(report))
        return;
    tpa_row category = heaviest_tunable_category(report);
    if (!has_speedup && tpa_get_real(category, CATEGORIES_SHARE_PCT) >= large_share &&
        !is_paced_by_host(report))
        suggest_speedup(s, "category", tpa_get_text(category, CATEGORIES_CATEGORY));
    const char *pattern = pattern_for(s->t->arena, kernel);
    if (*pattern && is_tunable(tpa_get_text(kernel, KERNELS_CATEGORY)) &&
        tpa_get_real(kernel, KERNELS_SHARE_PCT) >= large_share)
        suggest(s, "inspect", pattern, "that kernel in depth");
}

static bool is_pipe(const char *path)
{
    return tpa_equal(path, "-") || tpa_equal(path, "/dev/stdin") || tpa_starts_with(path, "/dev/fd/") ||
           tpa_starts_with(path, "/proc/self/fd/");
}

/* "TRACE" stands for inputs that cannot be named again. */
static const char *input_words(tpa_arena *arena, tpa_strings inputs)
{
    tpa_text words = {.arena = arena};
    TPA_EACH (path, inputs) {
        if (is_pipe(*path) || inputs.count > MOST_INPUTS)
            return "TRACE";
        tpa_append_item(&words, " ",
                        shell_word(arena, **path == '-' ? tpa_format(arena, "./%s", *path) : *path));
    }
    return words.length ? words.data : "TRACE";
}

static void suggest_for_diff(suggester *s)
{
    const tpa_report *report = s->t->report;
    double a_steps = tpa_summary_value(report, "a_step_count"),
           b_steps = tpa_summary_value(report, "b_step_count");
    if (tpa_summary_value(report, "per_step") > 0)
        s->options = tpa_format(s->t->arena, " --per-step%s", s->options);
    else if (a_steps > 0 && b_steps > 0 && a_steps != b_steps)
        suggest(s, "diff", "--per-step", "a mean step of each");
    const char *table = tpa_get_text_if_any(tpa_row_at(tpa_report_find(report, "advice"), 0), "table");
    if (table && tpa_report_find(report, table))
        suggest(s, "diff", tpa_format(s->t->arena, "--table %s", table), "the first advice's evidence");
    suggest(s, "diff", "-o diff.html", "every table");
}

/* `pair` has the paths of two runs. */
static void suggest_pair(suggester *s, tpa_row pair, const char *reason)
{
    const char *paths[] = {tpa_get_text_if_any(pair, "a_path"), tpa_get_text_if_any(pair, "b_path")};
    const char *all_runs = s->inputs;
    if (!paths[0] || !paths[1] || is_pipe(paths[0]) || is_pipe(paths[1]))
        return;
    s->inputs = input_words(s->t->arena, (tpa_strings){paths, 2, 2});
    suggest(s, "diff", "", reason);
    s->inputs = all_runs;
}

static void suggest_for_runs(suggester *s)
{
    const tpa_table *changes = tpa_report_find(s->t->report, "changes");
    suggest_pair(s, tpa_summary(s->t->report), "why these two differ");
    if (changes)
        suggest_pair(s, tpa_row_at(changes, changes->row_count - 1), "the latest change");
    if (!tpa_equal(s->inputs, "TRACE"))
        suggest(s, "compare", "-o runs.html", "charts, and every table");
}

tpa_next_commands tpa_find_next_commands(const tpa_terminal *t)
{
    tpa_text options = {.arena = t->arena};
    TPA_EACH (option, t->view->options)
        tpa_append_format(&options, " --%s %s", option->key, shell_word(t->arena, option->value));
    suggester s = {t, input_words(t->arena, t->report->inputs), tpa_text_string(&options)};
    if (tpa_equal(t->report->command, "diff"))
        suggest_for_diff(&s);
    if (tpa_equal(t->report->command, "compare"))
        suggest_for_runs(&s);
    if (!tpa_is_analysis(t->report))
        return s.commands;
    if (tpa_table_in(t->report, KERNELS_TABLE))
        suggest_for_gpu(&s);
    suggest(&s, "analyze", "-o report.html",
            t->report->is_saved ? "every table" : "every table, and a timeline");
    return s.commands;
}

/* A command is never wrapped, so that it can be pasted. */
void tpa_print_next_commands(const tpa_terminal *t)
{
    tpa_next_commands commands = tpa_find_next_commands(t);
    TPA_EACH (next, commands) {
        const char *lead = next == commands.items ? "Next: " : "      ";
        const char *line = tpa_printable(t->arena, tpa_format(t->arena, "%s%s", lead, next->command));
        fputs(line, t->out);
        if (tpa_display_width(line) + strlen("  # ") + strlen(next->reason) <= t->view->width)
            tpa_print_styled(t, TPA_DIM, tpa_format(t->arena, "  # %s", next->reason));
        fputc('\n', t->out);
    }
}
