#include "tpa/table/report.h"

#include "tpa/table/warnings.h"

#include <assert.h>

const char *tpa_find_setting(const tpa_settings *settings, const char *key)
{
    TPA_EACH (setting, *settings)
        if (tpa_equal(setting->key, key))
            return setting->value;
    return NULL;
}

static bool is_listed(const char *const *keys, const char *key)
{
    while (keys && *keys && !tpa_equal(*keys, key))
        keys++;
    return keys && *keys;
}

const char *tpa_unlike_setting(const tpa_settings *a, const tpa_settings *b, const char *const *ignored)
{
    const tpa_settings *sides[] = {a, b};
    for (size_t side = 0; side < 2; side++)
        TPA_EACH (setting, *sides[side])
            if (!is_listed(ignored, setting->key) &&
                !tpa_equal(setting->value, tpa_find_setting(sides[1 - side], setting->key)))
                return setting->key;
    return NULL;
}

tpa_report *tpa_report_new(const char *command, const tpa_schema *summary)
{
    tpa_arena *arena = tpa_arena_new();
    tpa_report *report = TPA_NEW(arena, tpa_report, 1);
    *report = (tpa_report){.arena = arena, .complete = true, .summary = tpa_table_new(summary)};
    report->command = tpa_report_text(report, command);
    tpa_row_commit(tpa_row_begin(report->summary));
    return report;
}

void tpa_report_free(tpa_report *report)
{
    if (!report)
        return;
    TPA_EACH (table, report->tables)
        tpa_table_free(*table);
    tpa_table_free(report->summary);
    tpa_arena_free(report->arena);
}

tpa_row tpa_summary(const tpa_report *report)
{
    return tpa_row_at(report->summary, 0);
}

tpa_table *tpa_report_find(const tpa_report *report, const char *name)
{
    TPA_EACH (table, report->tables)
        if (tpa_equal((*table)->schema->name, name))
            return *table;
    return NULL;
}

tpa_table *tpa_report_table(tpa_report *report, const tpa_schema *schema)
{
    tpa_table *table = tpa_report_find(report, schema->name);
    if (!table) {
        table = tpa_table_new(schema);
        TPA_PUSH(report->arena, report->tables, table);
    }
    return table;
}

void tpa_report_remove(tpa_report *report, const tpa_table *table)
{
    size_t kept = 0;
    TPA_EACH (held, report->tables) {
        if (*held == table)
            tpa_table_free(*held);
        else
            report->tables.items[kept++] = *held;
    }
    report->tables.count = kept;
}

void tpa_report_finish(tpa_report *report, tpa_schemas order)
{
    tpa_table_finish(report->summary);
    for (size_t i = report->tables.count; i-- > 0;) {
        if (report->tables.items[i]->row_count)
            tpa_table_finish(report->tables.items[i]);
        else
            tpa_report_remove(report, report->tables.items[i]);
    }
    for (size_t placed = 0; *order; order++) {
        for (size_t i = placed; i < report->tables.count; i++) {
            tpa_table *table = report->tables.items[i];
            if (!tpa_equal(table->schema->name, (*order)->name))
                continue;
            report->tables.items[i] = report->tables.items[placed];
            report->tables.items[placed++] = table;
        }
    }
}

const char *tpa_report_text(tpa_report *report, const char *text)
{
    tpa_text copy = {.arena = report->arena};
    tpa_append_utf8(&copy, text, strlen(text));
    return copy.data;
}

static const char *format_text(tpa_report *report, const char *format, va_list args)
{
    tpa_text raw = {.arena = report->arena};
    tpa_append_vformat(&raw, format, args);
    const char *text = tpa_report_text(report, raw.data);
    tpa_release(raw.data);
    return text;
}

void tpa_report_say(tpa_report *report, tpa_strings *list, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const char *sentence = format_text(report, format, args);
    va_end(args);
    if (!tpa_has_string(list, sentence))
        TPA_PUSH(report->arena, *list, sentence);
}

void tpa_report_warn(tpa_report *report, const char *code, int64_t count, const char *format, ...)
{
    assert(tpa_find_warning_kind(code));
    va_list args;
    va_start(args, format);
    tpa_warning warning = {tpa_report_text(report, code), format_text(report, format, args), count};
    va_end(args);
    TPA_PUSH(report->arena, report->warnings, warning);
}

void tpa_report_copy_warning(tpa_report *report, const char *prefix, const tpa_warning *warning)
{
    tpa_warning copy = {tpa_report_text(report, warning->code),
                        tpa_report_text(report, tpa_format(report->arena, "%s%s", prefix, warning->message)),
                        warning->count};
    TPA_PUSH(report->arena, report->warnings, copy);
}

void tpa_report_set(tpa_report *report, tpa_settings *settings, const char *key, const char *value)
{
    if (value && !tpa_find_setting(settings, key))
        TPA_PUSH(report->arena, *settings,
                 (tpa_setting){tpa_report_text(report, key), tpa_report_text(report, value)});
}

static void copy_settings(tpa_report *report, tpa_settings *into, tpa_settings source)
{
    TPA_EACH (setting, source)
        tpa_report_set(report, into, setting->key, setting->value);
}

void tpa_report_inherit(tpa_report *report, const tpa_report *source)
{
    report->is_saved |= source->is_saved;
    TPA_EACH (warning, source->warnings)
        tpa_report_copy_warning(report, "", warning);
    if (!report->inputs.count)
        TPA_EACH (input, source->inputs)
            TPA_PUSH(report->arena, report->inputs, tpa_report_text(report, *input));
    if (!report->selection.count)
        copy_settings(report, &report->selection, source->selection);
    if (!report->built_in_rules.count) {
        copy_settings(report, &report->own_rules, source->own_rules);
        copy_settings(report, &report->built_in_rules, source->built_in_rules);
    }
}

bool tpa_is_brief(const tpa_report *report, const tpa_table *table)
{
    unsigned flags = table->schema->flags;
    if ((flags & TPA_NEEDS_COMPANY) && table->row_count < 2)
        return false;
    if ((flags & TPA_WITHOUT_GPU) && report->has_gpu_events)
        return false;
    return table->schema->brief_rows > 0;
}
