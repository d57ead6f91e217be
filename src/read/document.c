#include "document.h"

#include "prefix.h"
#include "repair.h"

#define LITERAL(text) ((tpa_slice){text, sizeof(text) - 1})

/* Reaches the magic of a tar archive, the farthest that tpa_identify_bytes looks. */
enum { BYTES_TO_IDENTIFY = 512 };

static const char too_deep[] = "its JSON nests deeper than the limit of 256 levels";
_Static_assert(TPA_DEEPEST_NESTING == 256, "the message gives the limit");

typedef struct {
    tpa_document *document;
    tpa_walker *walker;
    tpa_text_range stretch;
    const char *at, *end; /* `at` only ever moves past whole pieces */
    size_t lead_length;
    uint64_t lead_and_brace; /* the usual bytes between two events, in the word's high end */
} walk;

/* Each function that walks a piece returns false when the walk must pause. */

static uint64_t offset_of(const walk *w, const char *at)
{
    return w->stretch.offset + (uint64_t)(at - w->stretch.text);
}

static void note(walk *w, tpa_fault fault, const char *at)
{
    tpa_damage_add(&w->document->result.damage, fault, 1, (int64_t)offset_of(w, at));
}

static void emit(walk *w, tpa_piece piece)
{
    w->walker->consumer->take(w->walker->worker, &piece);
}

static bool refuse(walk *w, const char *refusal)
{
    w->document->refusal = refusal;
    return false;
}

static void open_events(walk *w, tpa_slice lead, const char *bracket)
{
    emit(w, (tpa_piece){.kind = TPA_PIECE_EVENTS_OPEN, .lead = lead});
    w->document->stage = TPA_IN_EVENTS;
    w->document->has_event_array = w->document->has_members = w->document->after_member = true;
    w->document->after_event = w->document->has_events = false;
    w->at = bracket + 1;
}

static void close_events(walk *w)
{
    emit(w, (tpa_piece){.kind = TPA_PIECE_EVENTS_CLOSE, .after_events = w->document->has_events});
    w->document->stage = w->document->is_bare_array ? TPA_AT_END : TPA_IN_OBJECT;
}

static void close_document(walk *w)
{
    emit(w, (tpa_piece){.kind = TPA_PIECE_DOCUMENT_CLOSE});
    w->document->stage = TPA_AT_END;
}

static bool walk_start(walk *w)
{
    const char *at = tpa_skip_blanks(tpa_skip_byte_order_mark(w->at));
    const char *inside = at < w->end ? tpa_skip_blanks(at + 1) : at;
    if (!w->stretch.final && (inside >= w->end || w->end - w->at < BYTES_TO_IDENTIFY))
        return false;
    if (at >= w->end)
        return refuse(w, "it is empty");
    if (*at == '{') {
        emit(w, (tpa_piece){.kind = TPA_PIECE_DOCUMENT_OPEN});
        w->document->stage = TPA_IN_OBJECT;
        w->at = at + 1;
        return true;
    }
    if (*at != '[')
        return refuse(w, tpa_identify_bytes(at, (size_t)(w->end - at), &w->document->seems_report));
    if (*inside == '[')
        return refuse(w, "it is an array of arrays, like PyTorch's memory timeline");
    if (*inside != '{')
        return refuse(w, "it is an array without events");
    w->document->is_bare_array = true;
    open_events(w, LITERAL(""), at);
    return true;
}

static const char *skip_separators(const char *at, int *commas)
{
    for (*commas = 0; *(at = tpa_skip_blanks(at)) == ','; at++)
        *commas += *commas < 2;
    return at;
}

/* Moves on to the next event that can be recognised. */
static bool skip_unreadable(walk *w, const char *start)
{
    const char *next = tpa_find_event_start(start + 1, w->end);
    if (!next)
        return false;
    note(w, TPA_FAULT_UNREADABLE, start);
    w->document->after_event = false;
    w->at = next;
    return true;
}

static tpa_repair_status repair(walk *w, const char **at, bool is_event, tpa_slice *text)
{
    static const char padding[TPA_PADDING];
    tpa_text *repaired = &w->walker->repaired;
    tpa_text_clear(repaired);
    tpa_repair_status status = tpa_repair(at, w->end, w->stretch.final, is_event, repaired);
    tpa_append(repaired, padding, sizeof padding);
    *text = (tpa_slice){repaired->data, repaired->length - sizeof padding};
    if (status == TPA_REPAIR_TOO_DEEP)
        refuse(w, too_deep);
    return status;
}

/* Nearly every event is preceded by the same few bytes as the one before: one comma, and some blanks. */
static inline const char *skip_to_event(walk *w, int *commas)
{
    uint64_t next;
    memcpy(&next, w->at, sizeof next);
    *commas = 1;
    if (w->lead_length && next << 8 * (sizeof next - w->lead_length - 1) == w->lead_and_brace)
        return w->at + w->lead_length;
    const char *start = skip_separators(w->at, commas);
    size_t length = (size_t)(start - w->at);
    if (*commas == 1 && *start == '{' && length < sizeof next) {
        w->lead_length = length;
        w->lead_and_brace = next << 8 * (sizeof next - length - 1);
    }
    return start;
}

static bool walk_event(walk *w)
{
    tpa_document *document = w->document;
    tpa_decoder *decoder = w->walker->decoder;
    int commas;
    const char *start = skip_to_event(w, &commas);
    if (start >= w->end || (*start == ']' && w->stretch.events_only))
        return false;
    if (*start == ']') {
        if (commas && !document->is_bare_array)
            note(w, TPA_FAULT_REPAIRED, start);
        w->at = start + 1;
        close_events(w);
        return true;
    }

    tpa_record record;
    const char *end = decoder->decode(decoder, start, &record);
    tpa_piece piece = {.kind = TPA_PIECE_EVENT, .offset = offset_of(w, start), .record = &record};
    if (end) {
        piece.text = tpa_slice_between(start, end);
    } else if (tpa_value_is_cut(start, w->end)) {
        return false;
    } else {
        end = start;
        tpa_repair_status status = *start == '{' ? repair(w, &end, true, &piece.text) : TPA_REPAIR_HOPELESS;
        if (document->refusal || (status == TPA_REPAIR_NEEDS_MORE && !w->stretch.final))
            return false;
        if (status != TPA_REPAIRED || !decoder->decode(decoder, piece.text.at, &record))
            return skip_unreadable(w, start);
    }
    if (piece.text.at != start || commas != document->after_event)
        note(w, TPA_FAULT_REPAIRED, start);
    if (commas == document->has_events)
        piece.lead = tpa_slice_between(w->at, start);
    else
        piece.lead = document->has_events ? LITERAL(",\n") : LITERAL("\n");
    w->walker->consumer->take(w->walker->worker, &piece);
    if (document->outline)
        tpa_outline_event(document->outline, &record);
    document->has_events = document->after_event = true;
    document->result.event_count += record.words[TPA_WORD_PHASE].length != 0;
    w->at = end;
    return true;
}

/* Metadata beyond repair: the events may still follow. */
static bool skip_to_events(walk *w, const char *start)
{
    static const char key[] = "\"traceEvents\"";
    const char *next = memmem(start + 1, (size_t)(w->end - start - 1), key, sizeof key - 1);
    if (!next && !w->document->has_event_array)
        return false;
    note(w, TPA_FAULT_UNREADABLE, start);
    if (w->document->has_event_array) {
        close_document(w);
        w->document->stage = TPA_IGNORING;
    } else {
        w->document->after_member = false;
        w->at = next;
    }
    return true;
}

/* The end of a valid value that a member or the object's end follows, else NULL. */
static const char *whole_value_end(const char *value)
{
    const char *end = tpa_json_skip(value, 0), *next = end ? tpa_skip_blanks(end) : "";
    if (*next == ',' && *(next = tpa_skip_blanks(next + 1)) == '"' && (next = tpa_json_skip(next, 0)))
        return *tpa_skip_blanks(next) == ':' ? end : NULL;
    return next && *next == '}' ? end : NULL;
}

/* The end of a valid value when the text stops before it shows what follows, else NULL. */
static const char *last_value_end(const walk *w, const char *value)
{
    const char *end = tpa_json_skip(value, 0), *next = end ? tpa_skip_blanks(end) : "";
    return next == w->end || (*next == ',' && tpa_key_is_cut(tpa_skip_blanks(next + 1), w->end)) ? end : NULL;
}

static bool take_member(walk *w, tpa_piece piece, const char *value, bool commas_fit)
{
    const char *end = whole_value_end(value), *key = piece.key.at;
    if (!end && tpa_value_is_cut(value, w->end))
        return false;
    if (!end && (end = last_value_end(w, value)) && !w->stretch.final)
        return false;
    if (!end) {
        end = value;
        tpa_repair_status status = repair(w, &end, false, &piece.text);
        if (status != TPA_REPAIRED)
            return status == TPA_REPAIR_HOPELESS && skip_to_events(w, key);
    }
    bool is_valid = tpa_json_skip(value, 0) == end;
    if (is_valid)
        piece.text = tpa_slice_between(value, end);
    if (!is_valid || !commas_fit)
        note(w, TPA_FAULT_REPAIRED, key);
    emit(w, piece);
    w->document->has_members = w->document->after_member = true;
    w->at = end;
    return true;
}

static bool walk_member(walk *w)
{
    tpa_document *document = w->document;
    int commas;
    const char *key = skip_separators(w->at, &commas);
    if (*key == '}') {
        if (commas)
            note(w, TPA_FAULT_REPAIRED, key);
        w->at = key + 1;
        close_document(w);
        return true;
    }
    const char *key_end = *key == '"' ? tpa_json_skip(key, 0) : NULL,
               *colon = key_end ? tpa_skip_blanks(key_end) : key;
    if (!key_end || *colon != ':') {
        bool is_plainly_broken =
            w->end - colon > BYTES_TO_IDENTIFY || (w->stretch.final && !document->has_event_array);
        return is_plainly_broken && !tpa_key_is_cut(key, w->end) && skip_to_events(w, key);
    }
    tpa_piece piece = {.kind = TPA_PIECE_MEMBER, .key = tpa_slice_between(key, key_end)};
    piece.lead = document->has_members ? LITERAL(",\n  ") : LITERAL("\n  ");
    tpa_identify_key(document, piece.key);
    const char *value = tpa_skip_blanks(colon + 1);
    if (document->refusal)
        return false;
    if (*value != '[' || !tpa_slice_is(piece.key, "\"traceEvents\""))
        return take_member(w, piece, value, commas == document->after_member);
    if (commas != document->after_member)
        note(w, TPA_FAULT_REPAIRED, key);
    open_events(w, piece.lead, value);
    return true;
}

static bool walk_end(walk *w)
{
    const char *at = tpa_skip_blanks(w->at);
    if (at >= w->end && w->document->stage == TPA_AT_END)
        return false;
    if (w->document->stage == TPA_AT_END)
        note(w, TPA_FAULT_TRAILING, at);
    w->document->stage = TPA_IGNORING;
    w->at = w->end;
    return false;
}

static void close_what_is_open(walk *w)
{
    tpa_document *document = w->document;
    int commas;
    bool between_events = document->is_bare_array && skip_separators(w->at, &commas) >= w->end;
    if (document->stage < TPA_AT_END && !between_events)
        note(w, TPA_FAULT_TRUNCATED, w->end);
    document->result.is_unclosed = document->is_bare_array && document->stage == TPA_IN_EVENTS;
    if (document->stage == TPA_IN_EVENTS)
        close_events(w);
    if (document->stage == TPA_IN_OBJECT)
        close_document(w);
}

size_t tpa_walk(tpa_document *document, tpa_walker *walker, tpa_text_range stretch)
{
    walk w = {document, walker, stretch, stretch.text, stretch.text + stretch.length};
    for (bool going = true; going;) {
        if (document->stage == TPA_IN_EVENTS)
            going = walk_event(&w);
        else if (document->stage == TPA_IN_OBJECT)
            going = walk_member(&w);
        else
            going = document->stage == TPA_AT_START ? walk_start(&w) : walk_end(&w);
    }
    if (stretch.final && !document->refusal)
        close_what_is_open(&w);
    return (size_t)(w.at - stretch.text);
}

bool tpa_walk_picked(tpa_walker *walker, tpa_text_range stretch)
{
    const tpa_consumer *consumer = walker->consumer;
    for (size_t at = 0;;) {
        uint64_t offset = consumer->guide.pick(consumer->guide.context, stretch.offset + at);
        size_t start = offset - stretch.offset < stretch.length ? offset - stretch.offset : stretch.length;
        consumer->take(walker->worker,
                       &(tpa_piece){TPA_PIECE_UNREAD, .text = {stretch.text + at, start - at}});
        if (start == stretch.length)
            return true;
        tpa_record record;
        const char *event = stretch.text + start,
                   *end = walker->decoder->decode(walker->decoder, event, &record);
        if (!end)
            return false;
        consumer->take(walker->worker,
                       &(tpa_piece){TPA_PIECE_EVENT, LITERAL(""), .text = tpa_slice_between(event, end),
                                    .offset = offset, .record = &record});
        at = (size_t)(end - stretch.text);
    }
}
