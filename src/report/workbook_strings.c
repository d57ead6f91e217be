/* The text of the tables' rows. It joins the frame's shared strings, after those that libxlsxwriter wrote. */
#include "workbook.h"

#include <inttypes.h>
#include <stdlib.h>

void tpa_book_share_text(tpa_book *book, const char *text)
{
    tpa_row_strings *strings = &book->strings;
    strings->use_count++;
    if (!tpa_map_get(&strings->by_address, (uintptr_t)text))
        tpa_map_put(&strings->by_address, (uintptr_t)text,
                    1 + tpa_intern_string(strings->distinct, tpa_book_safe_text(book, text)));
}

int64_t tpa_book_string_number(const tpa_book *book, const char *text)
{
    return book->strings.first_number + tpa_map_get(&book->strings.by_address, (uintptr_t)text) - 1;
}

static void append_string(tpa_text *xml, const char *text)
{
    tpa_append_string(xml, "<si><t xml:space=\"preserve\">");
    while (*text) {
        size_t plain = strcspn(text, "&<>");
        tpa_append(xml, text, plain);
        text += plain;
        if (*text)
            tpa_append_format(xml, "&#%d;", *text++);
    }
    tpa_append_string(xml, "</t></si>");
}

bool tpa_book_fill_strings(tpa_book *book, tpa_text *xml)
{
    static const char use_key[] = " count=\"", distinct_key[] = "\" uniqueCount=\"";
    tpa_row_strings *strings = &book->strings;
    const char *uses = strstr(xml->data, use_key), *distinct = uses ? strstr(uses, distinct_key) : NULL;
    if (!distinct)
        return false;
    char *rest;
    strings->first_number = strtoll(distinct + strlen(distinct_key), &rest, 10);
    int64_t use_count = strtoll(uses + strlen(use_key), NULL, 10) + strings->use_count;
    const char *end = strrchr(rest, '<');

    tpa_text filled = {.arena = xml->arena};
    tpa_append(&filled, xml->data, (size_t)(uses - xml->data));
    tpa_append_format(&filled, "%s%" PRId64 "%s%" PRId64, use_key, use_count, distinct_key,
                      strings->first_number + tpa_pool_count(strings->distinct));
    tpa_append(&filled, rest, (size_t)(end - rest));
    for (uint32_t id = 0; id < tpa_pool_count(strings->distinct); id++)
        append_string(&filled, tpa_pool_get(strings->distinct, id));
    tpa_append_string(&filled, end);
    *xml = filled;
    return true;
}
