#include "tpa/gather/slice_filters.h"

/* More than there are filters. */
enum { MOST_FILTERS = 32 };

const char *tpa_spell_filters(tpa_arena *arena, const tpa_report *report)
{
    tpa_text text = {.arena = arena};
    TPA_EACH (filter, report->selection)
        tpa_append_item(&text, " ", tpa_format(arena, "--%s %s", filter->key, filter->value));
    return tpa_text_string(&text);
}

void tpa_record_slice(tpa_report *report, const char *filters)
{
    const char *at = filters ? strstr(filters, "--") : NULL;
    for (int count = 0; at && count < MOST_FILTERS; count++) {
        const char *key = at + strlen("--"), *value = key + strcspn(key, " "), *next = strstr(value, " --");
        const char *end = next ? next : value + strlen(value);
        size_t key_length = (size_t)(value - key);
        value += value < end;
        tpa_report_set(report, &report->selection, tpa_copy_string(report->arena, key, key_length),
                       tpa_copy_string(report->arena, value, (size_t)(end - value)));
        at = next ? next + 1 : NULL;
    }
}
