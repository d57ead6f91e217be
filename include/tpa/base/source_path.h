/* The path of a program's source file, for people. */
#ifndef TPA_BASE_SOURCE_PATH_H
#define TPA_BASE_SOURCE_PATH_H

#include <string.h>

/* An absolute path is mostly where the package was installed: three of its parts find the file. */
static inline const char *tpa_short_source(const char *source)
{
    enum { PARTS_KEPT = 3 };
    if (source[0] != '/')
        return source;
    const char *start = source + strlen(source);
    for (int parts = 0; start > source && parts < PARTS_KEPT;)
        parts += *--start == '/';
    return start > source ? start + 1 : source;
}

#endif
