#include "copy.h"

#include <inttypes.h>

typedef struct {
    const tpa_editor *editor;
    tpa_sink *sink;
    bool with_zlib;
    tpa_text later[TPA_NEW_EVENT_KINDS]; /* from committed stretches */
} copier;

typedef struct {
    copier *copier;
    tpa_block block;
    tpa_text later[TPA_NEW_EVENT_KINDS];
} worker;

static void *new_worker(void *context, tpa_arena *arena, tpa_names *names)
{
    (void)names;
    worker *w = TPA_NEW(arena, worker, 1);
    *w = (worker){context, {.text.arena = arena, .packed.arena = arena}};
    for (int kind = 0; kind < TPA_NEW_EVENT_KINDS; kind++)
        w->later[kind].arena = arena;
    return w;
}

static void begin(void *context)
{
    worker *w = context;
    tpa_text_clear(&w->block.text);
    for (int kind = 0; kind < TPA_NEW_EVENT_KINDS; kind++)
        tpa_text_clear(&w->later[kind]);
}

static void move_text(tpa_text *to, tpa_text *from)
{
    tpa_append(to, from->data, from->length);
    tpa_text_clear(from);
}

/* The array's end is only ever met in turn, so all earlier stretches have been committed. */
static void close_events(worker *w, bool has_events)
{
    const char *closing = w->copier->editor->closing;
    if (closing && *closing)
        tpa_append_string(&w->block.text, closing + (has_events ? 0 : strlen(",")));
    if (w->copier->editor->revise_later) {
        move_text(&w->copier->later[0], &w->later[0]);
        w->copier->editor->revise_later(&w->copier->later[0]);
    }
    for (int kind = 0; kind < TPA_NEW_EVENT_KINDS; kind++) {
        move_text(&w->block.text, &w->copier->later[kind]);
        move_text(&w->block.text, &w->later[kind]);
    }
    tpa_append_string(&w->block.text, "\n]");
}

static void take(void *context, const tpa_piece *piece)
{
    worker *w = context;
    const tpa_editor *editor = w->copier->editor;
    tpa_text *out = &w->block.text;
    if (piece->kind == TPA_PIECE_EVENT) {
        editor->event(editor->context, piece, out, w->later);
        return;
    }
    if (piece->kind == TPA_PIECE_UNREAD) {
        tpa_append_slice(out, piece->text);
        return;
    }
    if (editor->notes)
        return;
    tpa_append_slice(out, piece->lead);
    if (piece->kind == TPA_PIECE_MEMBER) {
        tpa_append_slice(out, piece->key);
        tpa_append_string(out, ": ");
        tpa_append_slice(out, piece->text);
    } else if (piece->kind == TPA_PIECE_EVENTS_CLOSE) {
        close_events(w, piece->after_events || editor->opening);
    } else if (piece->kind == TPA_PIECE_EVENTS_OPEN) {
        tpa_append_string(out, piece->lead.length ? "\"traceEvents\": [" : "[");
        /* A bare array has no members, so an event carries it. */
        if (editor->first_member && !piece->lead.length)
            tpa_append_format(out,
                              "\n{%s \"ph\": \"M\", \"name\": \"" TPA_COPY_MARK
                              "\", \"pid\": 0, \"tid\": 0, \"args\": {}},",
                              editor->first_member);
        if (editor->opening)
            tpa_append_format(out, "\n%s", editor->opening);
    } else if (piece->kind == TPA_PIECE_DOCUMENT_OPEN) {
        tpa_append_string(out, "{");
        if (editor->first_member)
            tpa_append_format(out, "\n  %s", editor->first_member);
    } else {
        tpa_append_string(out, "\n}\n");
    }
}

static void end(void *context)
{
    worker *w = context;
    tpa_block_pack(&w->block, w->copier->sink, w->copier->with_zlib);
}

static bool commit(void *context, tpa_error *error)
{
    worker *w = context;
    for (int kind = 0; kind < TPA_NEW_EVENT_KINDS; kind++)
        move_text(&w->copier->later[kind], &w->later[kind]);
    return tpa_sink_write(w->copier->sink, &w->block, error);
}

bool tpa_copy_trace(tpa_input input, const tpa_read_options *options, const tpa_editor *editor,
                    tpa_sink *sink, tpa_error *error)
{
    tpa_arena *strings = tpa_arena_new(), *arena = tpa_arena_new();
    copier c = {editor, sink, options->zlib};
    for (int kind = 0; kind < TPA_NEW_EVENT_KINDS; kind++)
        c.later[kind].arena = arena;
    tpa_consumer consumer = {&c, new_worker, begin, take, end, commit, .guide = editor->guide};
    tpa_scan_result result;
    bool copied = tpa_scan(input, options, tpa_pool_new(strings), &consumer, &result, error);
    if (editor->notes)
        move_text(editor->notes, &c.later[0]);
    tpa_arena_free(arena);
    tpa_arena_free(strings);
    return copied;
}

void tpa_open_mark(tpa_text *out, const char *name)
{
    tpa_append_format(out, "{\"ph\": \"M\", \"name\": \"%s\", \"pid\": 0, \"tid\": 0, \"args\": {", name);
}

void tpa_append_damage_mark(tpa_text *out, const tpa_damage *damage)
{
    bool is_open = false;
    for (tpa_fault fault = 0; fault < TPA_FAULT_COUNT; fault++) {
        if (!damage->faults[fault].count)
            continue;
        tpa_append_string(out, is_open ? ", " : ",\n");
        if (!is_open)
            tpa_open_mark(out, TPA_DAMAGE_MARK);
        is_open = true;
        tpa_append_format(out, "\"%s\": %" PRId64, tpa_fault_code(fault), damage->faults[fault].count);
    }
    if (is_open)
        tpa_append_string(out, "}}");
}
