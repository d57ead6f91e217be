#include "repair.h"

enum { LONGEST_KEY = 256 };

typedef struct {
    const char *at, *end;
    tpa_text *out;
    bool is_event, saw_end, too_deep;
} repairer;

typedef enum { IN_OBJECT, IN_ARRAY, IN_EVENT_NAME } setting;

/* Every look ahead goes through here, so that none depends on where a chunk happens to end. */
static const char *peek(repairer *r, const char *at)
{
    at = at < r->end ? tpa_skip_blanks(at) : r->end;
    r->saw_end |= at >= r->end;
    return at;
}

/* The key of the `"key":` at `at`, else an empty slice. */
static tpa_slice key_at(repairer *r, const char *at)
{
    if (*at != '"')
        return (tpa_slice){0};
    const char *close = at + 1;
    while (close < r->end && close - at < LONGEST_KEY && *close != '"' && *close != '\n')
        close++;
    r->saw_end |= close >= r->end;
    return *close == '"' && *peek(r, close + 1) == ':' ? tpa_slice_between(at + 1, close) : (tpa_slice){0};
}

static bool is_event_key(tpa_slice key)
{
    static const char *const keys[] = {"ph",  "cat",  "name", "pid", "tid", "ts",
                                       "dur", "args", "id",   "bp",  "s"};
    for (size_t i = 0; key.at && i < TPA_COUNT(keys); i++)
        if (tpa_slice_is(key, keys[i]))
            return true;
    return false;
}

/* Whether what follows a quote fits the end of a string value. */
static bool closes_value(repairer *r, const char *after, setting where)
{
    const char *next = peek(r, after);
    if (*next == ',' && where == IN_ARRAY) {
        char first = *peek(r, next + 1);
        return first && strchr("\"[]{-0123456789", first);
    }
    if (*next == ',' || *next == '"') {
        const char *member = *next == ',' ? peek(r, next + 1) : next;
        tpa_slice key = key_at(r, member);
        if (*member != '}')
            return member >= r->end ||
                   (where == IN_EVENT_NAME ? is_event_key(key) : key.at && member > after);
        next = member;
    }
    if (*next != (where == IN_ARRAY ? ']' : '}'))
        return next >= r->end;
    next = peek(r, next + 1);
    if (*next == ',' && where == IN_EVENT_NAME) {
        next = peek(r, next + 1);
        return next >= r->end || *next == '{' || *next == ']';
    }
    return next >= r->end || *next == ',' || *next == '}' || *next == ']';
}

static bool starts_event(repairer *r, const char *at)
{
    tpa_slice key = *at == '{' ? key_at(r, peek(r, at + 1)) : (tpa_slice){0};
    return key.at && tpa_slice_is(key, "ph");
}

static bool repair_string(repairer *r, setting where)
{
    tpa_append(r->out, "\"", 1);
    for (r->at++; r->at < r->end;) {
        const char *at = r->at;
        /* A path may end in a backslash, which then seems to escape the closing quote. */
        bool bare_backslash = at[0] == '\\' && at[1] == '"' && *peek(r, at + 2) == ',' && where != IN_ARRAY &&
                              closes_value(r, at + 2, where);
        int length = *at == '\\'                 ? tpa_json_escape_length(at)
                     : (unsigned char)*at >= ' ' ? tpa_utf8_length(at)
                                                 : 0;
        r->saw_end |= !length && r->end - at < 6;
        if (*at == '"' && closes_value(r, at + 1, where)) {
            tpa_append(r->out, r->at++, 1);
            return true;
        }
        if (starts_event(r, at))
            return false;
        if (*at == '"' || bare_backslash || (*at == '\\' && !length)) {
            tpa_append_format(r->out, "\\%c", *r->at++);
        } else if (length) {
            tpa_append(r->out, at, (size_t)length);
            r->at += length;
        } else if ((unsigned char)*r->at++ < ' ') {
            tpa_append_format(r->out, "\\u%04x", *at);
        } else {
            tpa_append_string(r->out, TPA_REPLACEMENT_CHARACTER);
        }
    }
    r->saw_end = true;
    return false;
}

/* Keeps a valid number or literal; anything else, nothing included, becomes null. */
static bool repair_word(repairer *r)
{
    const char *start = r->at;
    while (r->at < r->end && *r->at && !strchr(",]}{[\"\n", *r->at))
        r->at++;
    r->saw_end |= r->at >= r->end;
    const char *valid = tpa_json_skip(start, 0);
    if (valid && valid <= r->at && tpa_skip_blanks(valid) >= r->at)
        tpa_append(r->out, start, (size_t)(valid - start));
    else
        tpa_append_string(r->out, "null");
    return r->at < r->end && *r->at;
}

static bool repair_value(repairer *r, setting where, int depth);

static bool repair_member(repairer *r, int depth)
{
    const char *key = r->at, *key_end = *key == '"' ? tpa_json_skip(key, 0) : NULL;
    if (!key_end) {
        key_at(r, key);
        return false;
    }
    r->at = peek(r, key_end);
    if (*r->at != ':' && *r->at != ',' && *r->at != '}')
        return false;
    tpa_append(r->out, key, (size_t)(key_end - key));
    tpa_append(r->out, ": ", 2);
    r->at = peek(r, r->at + (*r->at == ':'));
    if (key_at(r, r->at).at) {
        tpa_append_string(r->out, "null");
        return true;
    }
    bool is_name = r->is_event && depth == 1 && tpa_slice_is(tpa_slice_between(key, key_end), "\"name\"");
    return repair_value(r, is_name ? IN_EVENT_NAME : IN_OBJECT, depth);
}

static bool repair_container(repairer *r, int depth)
{
    char closer = *r->at == '{' ? '}' : ']';
    r->too_deep = depth > TPA_DEEPEST_NESTING;
    if (r->too_deep || (r->is_event && depth > 1 && starts_event(r, r->at)))
        return false;
    tpa_append(r->out, r->at++, 1);
    for (bool first = true;; first = false) {
        for (r->at = peek(r, r->at); *r->at == ',';)
            r->at = peek(r, r->at + 1);
        if (*r->at == closer) {
            tpa_append(r->out, r->at++, 1);
            return true;
        }
        if (!first)
            tpa_append(r->out, ", ", 2);
        if (*r->at == '}' || !(closer == '}' ? repair_member(r, depth) : repair_value(r, IN_ARRAY, depth)))
            return false;
    }
}

static bool repair_value(repairer *r, setting where, int depth)
{
    if (*r->at == '"')
        return repair_string(r, where);
    return *r->at == '{' || *r->at == '[' ? repair_container(r, depth + 1) : repair_word(r);
}

tpa_repair_status tpa_repair(const char **at, const char *end, bool final, bool is_event, tpa_text *out)
{
    repairer r = {.at = *at, .end = end, .out = out, .is_event = is_event};
    bool repaired = repair_value(&r, IN_OBJECT, 0);
    if (r.too_deep)
        return TPA_REPAIR_TOO_DEEP;
    if (r.saw_end && (!final || !repaired))
        return TPA_REPAIR_NEEDS_MORE;
    if (repaired)
        *at = r.at;
    return repaired ? TPA_REPAIRED : TPA_REPAIR_HOPELESS;
}

const char *tpa_find_event_start(const char *at, const char *end)
{
    repairer r = {.end = end};
    for (const char *from = at; at < end && (at = memchr(at, '{', (size_t)(end - at))); at++) {
        const char *before = at;
        while (before > from && tpa_is_blank(before[-1]))
            before--;
        /* Args may begin with "name" too, but follow a colon. */
        if (starts_event(&r, at) ||
            (is_event_key(key_at(&r, peek(&r, at + 1))) && before > from && before[-1] != ':'))
            return at;
    }
    return NULL;
}
