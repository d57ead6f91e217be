/* Reading the command line by the option table. Long options are never abbreviated. */
#include "command.h"

#include "tpa/base/sort.h"
#include "tpa/base/text.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

/* Moves *at past a number that is not negative. */
static bool take_integer(const char **at, int64_t *value)
{
    char *end;
    errno = 0;
    *value = strtoll(*at, &end, 10);
    bool is_number = end != *at && !errno && *value >= 0;
    *at = end;
    return is_number;
}

static bool parse_integer(const option *opt, const char *text, given_integer *number, tpa_error *error)
{
    const char *at = text;
    int least = opt->kind == COUNT;
    number->given = true;
    if (!take_integer(&at, &number->value) || *at || number->value < least)
        return tpa_fail(error, "--%s takes a whole number from %d, not '%s'", opt->name, least, text);
    return true;
}

/* Orders the ranges and joins those that touch, so that equal choices are recorded alike. */
static void settle_ranges(tpa_ranges *ranges)
{
    TPA_SORT(*ranges, tpa_by_leading_integer, NULL);
    size_t kept = 0;
    TPA_EACH (range, *ranges) {
        if (kept && range->first - 1 <= ranges->items[kept - 1].last)
            ranges->items[kept - 1].last = tpa_max(ranges->items[kept - 1].last, range->last);
        else
            ranges->items[kept++] = *range;
    }
    ranges->count = kept;
}

static bool take_ranges(tpa_arena *arena, const char *at, tpa_ranges *ranges)
{
    for (;; at++) {
        tpa_range range;
        if (!take_integer(&at, &range.first))
            return false;
        range.last = range.first;
        if (*at == '-') {
            at++;
            if (!take_integer(&at, &range.last) || range.last < range.first)
                return false;
        }
        TPA_PUSH(arena, *ranges, range);
        if (*at != ',')
            return !*at;
    }
}

static bool parse_ranges(tpa_arena *arena, const option *opt, const char *text, given_ranges *given,
                         tpa_error *error)
{
    bool is_word = opt->kind == STEPS && (tpa_equal(text, "typical") || tpa_equal(text, "slowest"));
    if (given->given && (is_word || given->word) && !tpa_equal(given->word, text))
        return tpa_fail(error, "--%s %s goes with no other --%s", opt->name, is_word ? text : given->word,
                        opt->name);
    given->given = true;
    if (is_word)
        given->word = text;
    else if (!take_ranges(arena, text, &given->ranges))
        return tpa_fail(error, "--%s takes whole numbers from 0 or ranges, such as 3 or 2-5,8%s; not '%s'",
                        opt->name, opt->kind == STEPS ? "; or typical or slowest" : "", text);
    settle_ranges(&given->ranges);
    return true;
}

static bool is_choice(const char *choices, const char *text)
{
    for (const char *at = choices; *at; at += *at == '|') {
        size_t length = strcspn(at, "|");
        if (length == strlen(text) && strncmp(at, text, length) == 0)
            return true;
        at += length;
    }
    return false;
}

static bool take_value(arguments *args, const option *opt, const char *text, tpa_error *error)
{
    void *field = (char *)args + opt->offset;
    tpa_strings *list = field;
    const char **string = field;
    char *end;
    if (!*text)
        return tpa_fail(error, "--%s needs %s", opt->name, opt->value);
    switch (opt->kind) {
    case TEXT:
        *string = text;
        return !strchr(opt->value, '|') || is_choice(opt->value, text) ||
               tpa_fail(error, "--%s takes %s, not '%s'", opt->name, opt->value, text);
    case PATTERNS:
        *string = *string ? tpa_format(args->arena, "(?|(?:%s)|(?:%s))", *string, text) : text;
        return true;
    case TEXTS:
    case PAIR:
        TPA_PUSH(args->arena, *list, text);
        return true;
    case NAMES:
    case WORDS:
        for (size_t length; *(text += strspn(text, ", ")); text += length) {
            length = strcspn(text, ",");
            TPA_PUSH(args->arena, *list, tpa_copy_string(args->arena, text, length));
        }
        return true;
    case NUMBER:
        *(given_number *)field = (given_number){true, strtod(text, &end)};
        return (end != text && !end[*end == '%'] && isfinite(((given_number *)field)->value)) ||
               tpa_fail(error, "--%s takes a number, not '%s'", opt->name, text);
    case RANGES:
    case STEPS:
        return parse_ranges(args->arena, opt, text, field, error);
    default:
        return parse_integer(opt, text, field, error);
    }
}

/* Sets *value to what the word itself holds after the option's name, or NULL. */
static const option *find_option(const arguments *args, const char *word, const char **value,
                                 tpa_error *error)
{
    bool is_long = word[1] == '-', exists = false;
    size_t length = is_long ? strcspn(word, "=") : 2;
    *value = word[length] ? word + length + is_long : NULL;
    for (const option *opt = options; opt->name; opt++) {
        if (is_long ? strlen(opt->name) != length - 2 || strncmp(opt->name, word + 2, length - 2) != 0
                    : opt->letter != word[1])
            continue;
        if (opt->commands & args->command->bit)
            return opt;
        exists = true;
    }
    tpa_fail(error, "%s option '%.*s'; see tpa %s --help", exists ? "this command has no" : "unknown",
             (int)length, word, args->command->name);
    return NULL;
}

typedef struct {
    char **words;
    int count, next;
    tpa_settings single_values; /* of the options that take just one */
} command_line;

static bool take_option(arguments *args, command_line *line, const char *word, tpa_error *error)
{
    const char *value;
    const option *opt = find_option(args, word, &value, error);
    if (!opt)
        return false;
    if (opt->kind == SWITCH) {
        *(bool *)((char *)args + opt->offset) = true;
        return !value || tpa_fail(error, "--%s takes no value", opt->name);
    }
    for (int left = opt->kind == PAIR ? 2 : 1; left > 0; left--, value = NULL) {
        if (!value)
            value = line->next < line->count ? line->words[line->next++] : "";
        bool is_last = line->next == line->count || line->words[line->next][0] == '-';
        const char *comma = strchr(value, ',');
        /* Written as for tpa compare. */
        if (opt->kind == PAIR && left == 2 && is_last && comma && !strchr(comma + 1, ','))
            return take_value(args, opt, tpa_copy_string(args->arena, value, (size_t)(comma - value)),
                              error) &&
                   take_value(args, opt, comma + 1, error);
        if (!take_value(args, opt, value, error))
            return false;
        const char *earlier = tpa_find_setting(&line->single_values, opt->name);
        if (earlier && !tpa_equal(earlier, value))
            return tpa_fail(error, "--%s takes one value, and got both '%s' and '%s'", opt->name, earlier,
                            value);
        if (shapes_figures(opt) || tpa_ends_with(opt->name, "-a") || tpa_ends_with(opt->name, "-b"))
            TPA_PUSH(args->arena, args->shaping_options, (tpa_setting){opt->name, value});
        if (opt->is_single)
            TPA_PUSH(args->arena, line->single_values, (tpa_setting){opt->name, value});
        if (opt->kind == WORDS && !comma && !is_last)
            left++;
    }
    return true;
}

bool parse_arguments(arguments *args, int count, char **words, tpa_error *error)
{
    command_line line = {words, count};
    for (bool options_ended = false; line.next < count;) {
        const char *word = words[line.next++];
        /* What follows a program's name is the program's. */
        options_ended |= args->command->bit == FOR_RECORD && args->operands.count;
        if (options_ended || word[0] != '-' || !word[1])
            TPA_PUSH(args->arena, args->operands, word);
        else if (tpa_equal(word, "--"))
            options_ended = true;
        else if (!take_option(args, &line, word, error))
            return false;
    }
    const tpa_command *cmd = args->command;
    if (!args->help && (args->operands.count < cmd->fewest || args->operands.count > cmd->most))
        return tpa_fail(error, "usage: tpa %s %s; see tpa %s --help", cmd->name, cmd->operands, cmd->name);
    return !args->instance.given || args->annotation || tpa_fail(error, "--instance goes with --annotation");
}
