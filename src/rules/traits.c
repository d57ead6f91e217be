/* Loading the rules for name traits, and applying them. */
#include "trait_list.h"

#include "tpa/base/assets.h"
#include "tpa/base/regex.h"
#include "tpa/base/text.h"
#include "tpa/rules/csv.h"

#include <assert.h>
#include <ctype.h>
#include <pthread.h>
#include <stdlib.h>
#include <strings.h>

#define BUILT_IN_FILE "name_traits.csv"

typedef struct {
    tpa_subject subject;
    tpa_trait trait;
    const char *label, *pattern, *source;
    tpa_regex *regex;
} rule;

struct tpa_traits {
    bool has_step_marker;
    tpa_arena *arena;
    TPA_VEC(rule) list;
    tpa_user_rows user_rows; /* the user's rules come first */
};

enum { SUBJECT, TRAIT, LABEL, PATTERN };

static const tpa_csv_format format = {
    .columns = (const char *const[]){"subject", "trait", "label", "pattern", "meaning"},
    .column_count = 5,
    .header_needs = {1U << TRAIT, 1U << PATTERN},
    .free_text_column = PATTERN,
    .header_hint = "the columns 'subject', 'trait' and 'pattern'",
};

static bool find_subject(tpa_arena *arena, const char *name, tpa_subject *subject, tpa_error *error)
{
    tpa_text choices = {.arena = arena};
    for (*subject = 0; *subject < TPA_SUBJECT_COUNT; (*subject)++) {
        if (strcasecmp(name, tpa_subject_names[*subject]) == 0)
            return true;
        tpa_append_item(&choices, ", ", tpa_subject_names[*subject]);
    }
    return tpa_fail(error, "the subject '%.60s' is none of: %s", name, choices.data);
}

static bool find_trait(tpa_arena *arena, const char *name, rule *parsed, tpa_error *error)
{
    tpa_text choices = {.arena = arena};
    for (parsed->trait = 0; parsed->trait < TPA_TRAIT_COUNT; parsed->trait++) {
        const tpa_trait_info *info = &tpa_trait_list[parsed->trait];
        if (!(info->subjects >> parsed->subject & 1))
            continue;
        if (strcasecmp(name, info->name) == 0)
            return true;
        tpa_append_item(&choices, ", ", info->name);
    }
    return tpa_fail(error, "'%.60s' is no trait of the subject %s, which has: %s", name,
                    tpa_subject_names[parsed->subject], choices.data);
}

static bool parse_rule(tpa_arena *arena, const tpa_csv_row *row, rule *parsed, tpa_error *error)
{
    char *label = tpa_format(arena, "%s", row->cells[LABEL]);
    for (char *at = label; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    parsed->label = label;
    parsed->pattern = row->cells[PATTERN];
    if (!find_subject(arena, row->cells[SUBJECT], &parsed->subject, error) ||
        !find_trait(arena, row->cells[TRAIT], parsed, error))
        return false;
    if (!*parsed->pattern)
        return tpa_fail(error, "the rule has no pattern");
    bool names_phase = tpa_equal(label, "prefill") || tpa_equal(label, "decode") || tpa_equal(label, "mixed");
    if (parsed->trait == TPA_IS_SERVING_STEP && *label && !names_phase)
        return tpa_fail(error, "a serving step's label is prefill, decode, mixed or empty, not '%.60s'",
                        label);
    parsed->regex = tpa_regex_new_exact(parsed->pattern, error);
    return parsed->regex != NULL;
}

static bool add_rules(tpa_traits *traits, const tpa_csv *csv, const char *file, tpa_error *error)
{
    TPA_EACH (row, csv->rows) {
        rule parsed = {.source = tpa_format(traits->arena, "%s, line %zu", file, row->line)};
        if (!parse_rule(traits->arena, row, &parsed, error))
            return tpa_fail_in(error, "%s", parsed.source);
        TPA_PUSH(traits->arena, traits->list, parsed);
    }
    return true;
}

static bool add_step_marker(tpa_traits *traits, const char *pattern, tpa_error *error)
{
    rule marker = {TPA_OF_ANNOTATION,
                   TPA_IS_LOOP_STEP,
                   "",
                   tpa_format(traits->arena, "%s", pattern),
                   "--step-marker",
                   tpa_regex_new(pattern, error)};
    if (!marker.regex)
        return tpa_fail_in(error, "%s", marker.source);
    TPA_PUSH(traits->arena, traits->list, marker);
    TPA_PUSH(traits->arena, traits->user_rows, (tpa_user_row){.sought = marker.pattern});
    return true;
}

static bool load(tpa_traits *traits, const tpa_strings *paths, const char *step_marker, tpa_error *error)
{
    tpa_csv csv;
    if (step_marker && !add_step_marker(traits, step_marker, error))
        return false;
    TPA_EACH (path, *paths) {
        const char *file = tpa_format(traits->arena, "%s", *path);
        if (!tpa_csv_load(traits->arena, file, &format, &csv, error) || !add_rules(traits, &csv, file, error))
            return false;
        TPA_EACH (row, csv.rows)
            TPA_PUSH(traits->arena, traits->user_rows, (tpa_user_row){file, row->line, row->cells[PATTERN]});
    }
    if (!tpa_csv_parse(traits->arena, tpa_asset(BUILT_IN_FILE), BUILT_IN_FILE, &format, &csv, error) ||
        !add_rules(traits, &csv, BUILT_IN_FILE, error))
        return false;
    for (size_t i = 1; step_marker && i < traits->list.count; i++)
        if (traits->list.items[i].trait == TPA_IS_LOOP_STEP)
            traits->list.items[i].trait = TPA_IS_NO_STEP;
    return true;
}

tpa_traits *tpa_traits_load(const tpa_strings *paths, const char *step_marker, tpa_error *error)
{
    tpa_arena *arena = tpa_arena_new();
    tpa_traits *traits = TPA_NEW(arena, tpa_traits, 1);
    traits->arena = arena;
    traits->has_step_marker = step_marker != NULL;
    if (load(traits, paths, step_marker, error))
        return traits;
    tpa_traits_free(traits);
    return NULL;
}

bool tpa_has_step_marker(const tpa_traits *traits)
{
    return traits->has_step_marker;
}

void tpa_traits_free(tpa_traits *traits)
{
    if (!traits)
        return;
    TPA_EACH (each, traits->list)
        tpa_regex_free(each->regex);
    tpa_arena_free(traits->arena);
}

static const tpa_traits *built_in;

static void load_built_in(void)
{
    tpa_error error;
    built_in = tpa_traits_load(&(tpa_strings){0}, NULL, &error);
    assert(built_in);
}

const tpa_traits *tpa_built_in_traits(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_built_in);
    return built_in;
}

const tpa_user_rows *tpa_traits_user_rows(const tpa_traits *traits)
{
    return &traits->user_rows;
}

size_t tpa_traits_count(const tpa_traits *traits)
{
    return traits->list.count;
}

tpa_trait_rule tpa_traits_rule(const tpa_traits *traits, size_t index)
{
    const rule *own = &traits->list.items[index];
    const tpa_trait_info *info = &tpa_trait_list[own->trait];
    return (tpa_trait_rule){
        tpa_subject_names[own->subject], info->name, own->label, own->pattern, info->meaning,
        index >= traits->user_rows.count};
}

bool tpa_classify(const tpa_traits *traits, tpa_subject subject, const char *name, tpa_trait_set *set,
                  tpa_error *error)
{
    unsigned answered = 0;
    *set = 0;
    TPA_EACH (each, traits->list) {
        tpa_question question = tpa_trait_list[each->trait].question;
        if (each->subject != subject || (question != TPA_ON_ITS_OWN && answered >> question & 1))
            continue;
        bool found;
        if (!tpa_regex_search(each->regex, name, &found, error))
            return tpa_fail_in(error, "%s", each->source);
        if (found) {
            *set |= TPA_TRAIT(each->trait);
            answered |= 1U << question;
            tpa_mark_used(&traits->user_rows, (size_t)(each - traits->list.items));
        }
    }
    return true;
}

tpa_trait_match tpa_match_trait(const tpa_traits *traits, tpa_subject subject, const char *name,
                                tpa_trait trait)
{
    TPA_EACH (each, traits->list) {
        bool found;
        tpa_error reported_when_classified;
        if (each->subject == subject && each->trait == trait &&
            tpa_regex_search(each->regex, name, &found, &reported_when_classified) && found) {
            tpa_mark_used(&traits->user_rows, (size_t)(each - traits->list.items));
            return (tpa_trait_match){each->label, each->regex, name};
        }
    }
    return (tpa_trait_match){0};
}

const char *tpa_field_text(tpa_arena *arena, const tpa_trait_match *match, const char *group)
{
    size_t length;
    const char *text = match->pattern ? tpa_regex_group(match->pattern, match->name, group, &length) : NULL;
    return text ? tpa_copy_string(arena, text, length) : NULL;
}

int64_t tpa_field_number(const tpa_trait_match *match, const char *group)
{
    const int64_t largest = INT64_MAX / 4;
    size_t length;
    const char *text = match->pattern ? tpa_regex_group(match->pattern, match->name, group, &length) : NULL;
    if (!text || !length || !isdigit((unsigned char)*text))
        return -1;
    int64_t number = strtoll(text, NULL, 10);
    return number < largest ? number : largest;
}
