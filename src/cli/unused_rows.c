#include "unused_rows.h"

#include "console.h"

/* A file that a team shares may have hundreds of rows for other models and GPUs. */
enum { MOST_NAMED_ROWS = 5 };

static bool shows_notes(const arguments *args)
{
    return (args->command->bit & (FOR_ANALYZE | FOR_DIFF | FOR_COMPARE)) && !args->tables.count &&
           !tpa_equal(args->format, "csv");
}

/* Of the rows from `first` up to `end`, which are one file's. NULL when all were used. */
static const char *list_unused(tpa_arena *arena, const tpa_user_rows *own, const tpa_user_rows *other,
                               size_t first, size_t end)
{
    tpa_text text = {.arena = arena};
    size_t count = 0;
    for (size_t i = first; i < end; i++) {
        const tpa_user_row *row = &own->items[i];
        bool is_used = row->is_used || (i < other->count && other->items[i].is_used);
        if (!is_used && count++ < MOST_NAMED_ROWS)
            tpa_append_item(&text, ", ", tpa_format(arena, "line %zu (%.60s)", row->line, row->sought));
    }
    if (count > MOST_NAMED_ROWS)
        tpa_append_format(&text, " and %zu more", count - MOST_NAMED_ROWS);
    return text.data;
}

static void name_rows(const arguments *args, const char *option_name, const tpa_user_rows *own,
                      const tpa_user_rows *other, tpa_report *report)
{
    for (size_t first = 0, end = 0; first < own->count; first = end) {
        const char *file = own->items[first].file;
        while (end < own->count && own->items[end].file == file)
            end++;
        const char *unused = file ? list_unused(args->arena, own, other, first, end) : NULL;
        if (!unused)
            continue;
        const char *sentence =
            tpa_format(args->arena, "--%s %s: unused, as nothing matches or an earlier row does: %s.",
                       option_name, file, unused);
        if (report)
            TPA_NOTE(report, "%s", sentence);
        if (!args->quiet && !(report && shows_notes(args)))
            say("%s", sentence);
    }
}

void name_unused_rows(const arguments *args, const setup *own, const setup *other, tpa_report *report)
{
    other = other ? other : own;
    name_rows(args, "categories", tpa_rules_user_rows(own->rules), tpa_rules_user_rows(other->rules), report);
    name_rows(args, "datasheet", tpa_datasheet_user_rows(own->datasheet),
              tpa_datasheet_user_rows(other->datasheet), report);
    name_rows(args, "traits", tpa_traits_user_rows(own->traits), tpa_traits_user_rows(other->traits), report);
}
