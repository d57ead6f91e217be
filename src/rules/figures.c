/* Numbers in the cells of a datasheet or of curves. */
#include "sheet.h"

#include "tpa/base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Larger figures were given in FLOP/s or bytes. */
#define MAX_FIGURE 1e6

/* "3,350" is one number in Boston and another in Berlin; so is "3.350", unless commas divide the cells. */
static bool is_ambiguous(const char *text, char delimiter)
{
    size_t whole = strspn(text, DIGITS);
    return whole >= 1 && whole <= 3 && *text != '0' &&
           (text[whole] == ',' || (text[whole] == '.' && delimiter != ',')) &&
           strspn(text + whole + 1, DIGITS) == 3 && !text[whole + 4];
}

bool tpa_read_figure(tpa_arena *arena, const char *text, char delimiter, double *figure, tpa_error *error)
{
    *figure = NAN;
    if (!*text)
        return true;
    if (is_ambiguous(text, delimiter))
        return tpa_fail(
            error, "'%s' could be thousands or a fraction; drop the separator, or add a 0 to the fraction",
            text);
    char *plain = tpa_copy_string(arena, text, strlen(text)), *comma = strchr(plain, ','), *end;
    if (comma)
        *comma = '.';
    *figure = strtod(plain, &end);
    if (*end || plain[strspn(plain, DIGITS ".eE+-")] || !(*figure > 0))
        return tpa_fail(error, "'%.80s' is not a positive number; leave the cell empty if it is unknown",
                        text);
    return *figure <= MAX_FIGURE ||
           tpa_fail(error, "'%.80s' is too large; the units are TFLOP/s, GB/s and GB", text);
}
