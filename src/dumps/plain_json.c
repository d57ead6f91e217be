/* JSON as plain data, in one pass. cJSON parses on one thread at a time, and rounds large integers. */
#include "plain.h"

typedef struct {
    tpa_plain *data;
    tpa_error *error;
    char *at;
} parser;

static bool fail_here(const parser *p)
{
    size_t offset = (size_t)(p->at - p->data->bytes.items);
    /* What is left may be the start of a word or a number. */
    if (!p->at[strspn(p->at, "0123456789+-.eEtrufalsn")])
        return tpa_fail_cut_off(p->data, p->error);
    return tpa_fail(p->error, "its JSON is damaged at byte %zu", offset);
}

static inline char peek(parser *p)
{
    while (*p->at <= ' ' && tpa_is_blank(*p->at))
        p->at++;
    return *p->at;
}

/* Its text is never longer than its JSON, and so takes that place. */
static bool parse_escaped_string(parser *p, tpa_value *value)
{
    const char *end = tpa_json_skip(p->at, 0);
    if (!end)
        return fail_here(p);
    tpa_text text = {.arena = p->data->arena};
    tpa_json_text(&text, tpa_slice_between(p->at, end));
    size_t room = (size_t)(end - p->at), length = text.length < room ? text.length : room;
    *value = (tpa_value){TPA_STRING, (uint32_t)length, .text = memcpy(p->at, tpa_text_string(&text), length)};
    tpa_release(text.data);
    p->at += room;
    return true;
}

static inline bool parse_string(parser *p, tpa_value *value)
{
    char *end = p->at + 1 + strcspn(p->at + 1, "\"\\");
    if (*end == '\\')
        return parse_escaped_string(p, value);
    if (!*end)
        return tpa_fail_cut_off(p->data, p->error);
    *value = (tpa_value){TPA_STRING, (uint32_t)(end - p->at - 1), .text = p->at + 1};
    p->at = end + 1;
    return true;
}

static bool parse_scalar(parser *p, tpa_value *value)
{
    char *digits = p->at + (*p->at == '-'), *end = digits;
    uint64_t number = 0;
    bool overflows = false;
    for (; *end >= '0' && *end <= '9'; end++)
        overflows |= __builtin_mul_overflow(number, 10, &number) ||
                     __builtin_add_overflow(number, (uint64_t)(*end - '0'), &number);
    if (end > digits && *end != '.' && *end != 'e' && *end != 'E') {
        *value = (tpa_value){overflows ? TPA_NOTHING : TPA_WHOLE,
                             .integer = (int64_t)(digits > p->at ? 0 - number : number)};
        p->at = end;
        return true;
    }
    const char *after = tpa_json_skip(p->at, 0);
    if (!after)
        return fail_here(p);
    if (*p->at == 't' || *p->at == 'f')
        *value = (tpa_value){TPA_WHOLE, .integer = *p->at == 't'};
    else
        *value = (tpa_value){*p->at == 'n' ? TPA_NOTHING : TPA_FRACTION};
    p->at += after - p->at;
    return true;
}

static bool parse_container(parser *p, tpa_value *value, int depth);

// NOLINTNEXTLINE(misc-no-recursion): to TPA_DEEPEST_PLAIN
static inline bool push_value(parser *p, int depth)
{
    tpa_value value = {0};
    char first = peek(p);
    bool is_container = first == '{' || first == '[';
    if (!(first == '"'   ? parse_string(p, &value)
          : is_container ? parse_container(p, &value, depth + 1)
                         : parse_scalar(p, &value)))
        return false;
    if (p->data->stack.count >= TPA_MOST_VALUES)
        return tpa_fail_too_many(p->error);
    TPA_PUSH(p->data->arena, p->data->stack, value);
    return true;
}

static inline bool take(parser *p, char expected)
{
    if (peek(p) != expected)
        return fail_here(p);
    p->at++;
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion): to TPA_DEEPEST_PLAIN
static bool parse_container(parser *p, tpa_value *value, int depth)
{
    if (depth > TPA_DEEPEST_PLAIN)
        return tpa_fail_too_deep(p->error);
    bool is_dict = *p->at++ == '{';
    size_t from = p->data->stack.count;
    while (peek(p) != (is_dict ? '}' : ']')) {
        if (p->data->stack.count > from && !take(p, ','))
            return false;
        if (!push_value(p, depth) || (is_dict && !(take(p, ':') && push_value(p, depth))))
            return false;
    }
    p->at++;
    *value = tpa_new_container(p->data, is_dict ? TPA_DICT : TPA_LIST);
    return tpa_fill_container(p->data, *value, from, p->error);
}

bool tpa_parse_plain_json(tpa_plain *data, tpa_error *error)
{
    parser p = {data, error, data->bytes.items};
    p.at += tpa_skip_byte_order_mark(p.at) - p.at;
    return push_value(&p, 0) && (!peek(&p) || fail_here(&p));
}
