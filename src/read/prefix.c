#include "prefix.h"

enum { LONGEST_ESCAPE = 6 };

/* Each function returns the byte after its part, `end` when the part reaches it, or NULL for a fault. */

static const char *pass_string(const char *at, const char *end)
{
    for (at++; *at != '"';) {
        int length = *at == '\\'                 ? tpa_json_escape_length(at)
                     : (unsigned char)*at >= ' ' ? tpa_utf8_length(at)
                                                 : 0;
        if (!length)
            return end - at < LONGEST_ESCAPE && !memchr(at, '"', (size_t)(end - at)) ? end : NULL;
        at += length;
    }
    return at + 1;
}

static const char *pass_key(const char *at, const char *end)
{
    if (at < end && (*at != '"' || !(at = pass_string(at, end))))
        return NULL;
    at = tpa_skip_blanks(at);
    return at == end ? end : *at == ':' ? tpa_skip_blanks(at + 1) : NULL;
}

static const char *pass_value(const char *at, const char *end, int depth);

static const char *pass_container(const char *at, const char *end, int depth)
{
    char closer = *at == '{' ? '}' : ']';
    at = tpa_skip_blanks(at + 1);
    if (*at == closer)
        return at + 1;
    for (;; at = tpa_skip_blanks(at + 1)) {
        if ((closer == '}' && !(at = pass_key(at, end))) || !(at = pass_value(at, end, depth + 1)))
            return NULL;
        if (*(at = tpa_skip_blanks(at)) != ',')
            return at == end ? end : *at == closer ? at + 1 : NULL;
    }
}

static const char *pass_value(const char *at, const char *end, int depth)
{
    if (*at == '"')
        return pass_string(at, end);
    if (*at == '{' || *at == '[')
        return depth < TPA_DEEPEST_NESTING ? pass_container(at, end, depth) : NULL;
    return at + strspn(at, "0123456789+-.Eaeflnrstu") == end ? end : tpa_json_skip(at, depth);
}

bool tpa_value_is_cut(const char *at, const char *end)
{
    bool has_closer = *at == '"' || *at == '{' || *at == '[';
    return pass_value(at, end, 0) == end && !(has_closer && tpa_json_skip(at, 0));
}

bool tpa_key_is_cut(const char *at, const char *end)
{
    return pass_key(at, end) == end;
}
