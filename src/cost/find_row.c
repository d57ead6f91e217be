/* Apart from every table: clang-tidy 14 crashes when it follows byte offsets into one that it can see. */
#include "formulas.h"

#include "tpa/base/text.h"

const void *tpa_find_row(const void *rows, size_t count, size_t size, const char *name)
{
    for (size_t i = 0; i < count; i++) {
        const void *row = (const char *)rows + i * size;
        if (tpa_equal(*(const char *const *)row, name))
            return row;
    }
    return NULL;
}
