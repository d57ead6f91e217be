/* Text that is safe for a terminal, and fits its width. */
#include "text.h"
#include <utf8proc.h>

/* Appends the character, or a sign for it. Returns its length. */
static int append_character(tpa_text *text, const char *at)
{
    const unsigned char *bytes = (const unsigned char *)at;
    int length = tpa_utf8_length(at);
    bool reorders = length == 3 && bytes[0] == 0xE2 &&
                    ((bytes[1] == 0x80 && bytes[2] >= 0xA8 && bytes[2] <= 0xAE) ||
                     (bytes[1] == 0x81 && bytes[2] >= 0xA6 && bytes[2] <= 0xA9));
    if (bytes[0] < ' ' || bytes[0] == 0x7F) /* Unicode has a picture of each. */
        tpa_append_format(text, "\xE2\x90%c", bytes[0] == 0x7F ? 0xA1 : 0x80 + bytes[0]);
    else if (!length || tpa_is_c1_control(at) || reorders)
        tpa_append_string(text, TPA_REPLACEMENT_CHARACTER);
    else
        tpa_append(text, at, (size_t)length);
    return length ? length : 1;
}

void tpa_append_printable(tpa_text *text, const char *string)
{
    for (;; string += append_character(text, string)) {
        const char *plain = string;
        while (*string >= ' ' && *string <= '~')
            string++;
        tpa_append(text, plain, (size_t)(string - plain));
        if (!*string)
            return;
    }
}

const char *tpa_printable(tpa_arena *arena, const char *text)
{
    tpa_text printable = {.arena = arena};
    tpa_append_printable(&printable, text);
    return printable.data;
}

/* Moves past one character, and returns its columns. */
static size_t pass_character(const char **at)
{
    utf8proc_int32_t code;
    utf8proc_ssize_t length = utf8proc_iterate((const utf8proc_uint8_t *)*at, -1, &code);
    *at += length > 0 ? length : 1;
    return length > 0 ? (size_t)utf8proc_charwidth(code) : 1;
}

size_t tpa_display_width(const char *text)
{
    size_t width = 0;
    while (*text)
        width += pass_character(&text);
    return width;
}

void tpa_print_styled(const tpa_terminal *t, const char *style, const char *text)
{
    if (style && t->view->color)
        fprintf(t->out, "\033[%sm%s\033[0m", style, text);
    else
        fputs(text, t->out);
}

void tpa_print_wrapped(const tpa_terminal *t, const char *style, const char *lead, const char *text)
{
    size_t indent = tpa_display_width(lead),
           room = t->view->width > indent + 20 ? t->view->width - indent : 20;
    fputs(lead, t->out);
    for (const char *at = tpa_printable(t->arena, text); *at;) {
        const char *end = at, *blank = NULL;
        for (size_t width = 0; *end && width < room;) {
            width += pass_character(&end);
            blank = *end == ' ' ? end : blank;
        }
        end = *end && blank ? blank : end;
        tpa_print_styled(t, style, tpa_copy_string(t->arena, at, (size_t)(end - at)));
        at = end + (*end == ' ');
        if (*at)
            fprintf(t->out, "\n%*s", (int)indent, "");
    }
    fputc('\n', t->out);
}
