/* Splicing args into events, and adding events that belong beside them. */
#include "copy.h"

#include "tpa/base/sort.h"
#include "tpa/import/file_kind.h"

typedef struct {
    const tpa_edits *edits;
    const tpa_edit *first, *end; /* those of the event */
    const char *args;            /* its args object, or NULL */
    bool was_estimated;
} splice;

static bool is_stale(const splice *s, tpa_slice key)
{
    static const char *const own[] = {"tpa_tflop_per_s",   "tpa_gb_per_s", "tpa_compute_pct",
                                      "tpa_bandwidth_pct", "tpa_bound",    "tpa_category",
                                      "tpa_module",        "tpa_source",   "tpa_part"};
    for (size_t i = 0; key.length > 4 && key.at[3] == '_' && i < TPA_COUNT(own); i++)
        if (tpa_slice_is(key, own[i]))
            return true;
    if (tpa_slice_is(key, "tpa_critical"))
        return s->edits->renews_path;
    return s->was_estimated && (tpa_slice_is(key, "kernel_flop") || tpa_slice_is(key, "kernel_num_gb"));
}

enum { KEEPS_FLOP = 1, KEEPS_BYTES = 2 };

static unsigned kept_bit(tpa_slice key)
{
    return tpa_slice_is(key, "kernel_flop")     ? KEEPS_FLOP
           : tpa_slice_is(key, "kernel_num_gb") ? KEEPS_BYTES
                                                : 0;
}

static void append_new_members(const splice *s, unsigned kept, bool is_first, tpa_text *out)
{
    for (const tpa_edit *edit = s->first; edit < s->end; edit++) {
        const char *members = tpa_pool_get(s->edits->texts, edit->members);
        /* The only ones that an event may already have come first, and are numbers. */
        while (edit->kind == TPA_ADD_ARGS && *members) {
            unsigned bit = kept_bit((tpa_slice){members + 1, strcspn(members + 1, "\"")});
            size_t length = bit && kept ? strcspn(members, ",") : strlen(members);
            if (!(bit & kept)) {
                tpa_append_string(out, is_first ? "" : ", ");
                tpa_append(out, members, length);
                is_first = false;
            }
            members += length + strspn(members + length, ", ");
        }
    }
}

/* Returns the byte after the args object. */
static const char *append_args(const splice *s, tpa_text *out)
{
    const char *cursor = s->args, *copied = s->args + 1;
    unsigned kept = 0;
    bool is_first = true;
    tpa_append(out, "{", 1);
    for (tpa_member member; tpa_json_next_member(&cursor, &member); copied = cursor) {
        if (is_stale(s, member.key))
            continue;
        if (is_first && *tpa_skip_blanks(copied) == ',')
            copied = tpa_skip_blanks(copied) + 1;
        tpa_append_slice(out, tpa_slice_between(copied, cursor));
        kept |= kept_bit(member.key);
        is_first = false;
    }
    append_new_members(s, kept, is_first, out);
    tpa_append_slice(out, tpa_slice_between(copied, cursor + 1));
    return cursor + 1;
}

/* Where new args go when the event ends with its args, and none of those is affected; else NULL. */
static const char *end_of_last_arg(const tpa_piece *event)
{
    const tpa_record *record = event->record;
    const uint32_t *args = record->args.text;
    if (!record->ends_in_args || record->has_own_args ||
        (record->has_args && (args[TPA_ARG_COST_SOURCE] || args[TPA_ARG_FLOP] || args[TPA_ARG_GIGABYTES])))
        return NULL;
    const char *last = tpa_skip_blanks_back(event->text.at, event->text.at + event->text.length - 1) - 1;
    return *last == '}' ? tpa_skip_blanks_back(event->text.at, last) : NULL;
}

static void append_edited(splice *s, const tpa_piece *event, tpa_text *out)
{
    const char *start = event->text.at, *end = start + event->text.length, *rest = end_of_last_arg(event);
    tpa_slice args = rest ? (tpa_slice){0} : tpa_json_member(start, "args");
    if (rest) {
        tpa_append_slice(out, tpa_slice_between(start, rest));
        append_new_members(s, 0, false, out);
    } else if (args.at && *args.at == '{') {
        s->args = args.at;
        s->was_estimated = event->record->has_args && event->record->args.text[TPA_ARG_COST_SOURCE] &&
                           tpa_slice_is(tpa_json_member(args.at, "tpa_source"), "\"estimate\"");
        tpa_append_slice(out, tpa_slice_between(start, args.at));
        rest = append_args(s, out);
    } else {
        rest = args.at ? args.at + args.length : end - 1;
        tpa_append_slice(out, tpa_slice_between(start, args.at ? args.at : rest));
        tpa_append_string(out, args.at ? "{" : ", \"args\": {");
        append_new_members(s, 0, true, out);
        tpa_append(out, "}", 1);
    }
    tpa_append_slice(out, tpa_slice_between(rest, end));
}

static void append_new_event(const tpa_edits *edits, const tpa_edit *edit, const tpa_record *beside,
                             tpa_text *later)
{
    tpa_append_format(later, ",\n{%s", tpa_pool_get(edits->texts, edit->members));
    for (tpa_word word = TPA_WORD_PID; word <= TPA_WORD_TID; word++)
        if (beside->words[word].length)
            tpa_append_format(later, ", \"%s\": %.*s", word == TPA_WORD_PID ? "pid" : "tid",
                              (int)beside->words[word].length, beside->words[word].at);
    tpa_append(later, "}", 1);
}

static void edit_event(const void *context, const tpa_piece *event, tpa_text *out, tpa_text *later)
{
    const tpa_edits *edits = context;
    const tpa_record *record = event->record;
    tpa_slice category = record->words[TPA_WORD_CATEGORY];
    bool is_renewed = (edits->renews_path && tpa_slice_is(category, "\"" TPA_PATH_CATEGORY "\"")) ||
                      (edits->renews_counters && tpa_slice_is(category, "\"" TPA_COUNTER_CATEGORY "\""));
    is_renewed |= tpa_slice_is(record->words[TPA_WORD_NAME], "\"" TPA_AUGMENT_MARK "\"");
    if (is_renewed && memchr(event->lead.at, ',', event->lead.length))
        return;

    splice s = {.edits = edits};
    bool changes = record->has_own_args || (record->has_args && record->args.text[TPA_ARG_COST_SOURCE]);
    /* Python frames are half of all events, and never edited. */
    if (edits->list.count && !tpa_slice_is(category, "\"python_function\"")) {
        s.first = s.end = edits->list.items + TPA_FIRST_ABOVE(edits->list, (int64_t)event->offset - 1);
        for (; s.end < edits->list.items + edits->list.count && s.end->offset == (int64_t)event->offset;
             s.end++) {
            changes |= s.end->kind == TPA_ADD_ARGS;
            if (s.end->kind != TPA_ADD_ARGS)
                append_new_event(edits, s.end, record, &later[s.end->kind]);
        }
    }
    tpa_append_slice(out, event->lead);
    if (changes)
        append_edited(&s, event, out);
    else
        tpa_append_slice(out, event->text);
}

static uint64_t next_edited(const void *context, uint64_t offset)
{
    const tpa_edits *edits = context;
    size_t next = TPA_FIRST_ABOVE(edits->list, (int64_t)offset - 1);
    return next < edits->list.count ? (uint64_t)edits->list.items[next].offset : UINT64_MAX;
}

bool tpa_apply_edits(tpa_input input, const tpa_read_options *options, tpa_edits *edits, tpa_sink *sink,
                     tpa_error *error)
{
    TPA_SORT(edits->list, tpa_by_leading_integer, NULL);
    tpa_text marks = {.arena = edits->arena};
    tpa_append_damage_mark(&marks, &edits->damage);
    bool adds_args = false;
    TPA_EACH (edit, edits->list)
        adds_args |= edit->kind == TPA_ADD_ARGS;
    if (!adds_args) {
        tpa_append_string(&marks, ",\n");
        tpa_open_mark(&marks, TPA_AUGMENT_MARK);
        tpa_append_string(&marks, "}}");
    }
    tpa_text origin = {.arena = edits->arena};
    if (edits->copy_of) {
        tpa_append_string(&origin, "\"" TPA_COPY_KEY "\": ");
        tpa_append_json(&origin, edits->copy_of);
        tpa_append_string(&origin, ",");
    }
    tpa_editor editor = {edits, edit_event, .first_member = origin.data, .closing = marks.data,
                         .guide = {options->outline, edits, .pick = next_edited}};
    return tpa_copy_trace(input, options, &editor, sink, error);
}
