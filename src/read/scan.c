/* Runs the walk on every core.
 *
 * Each thread reads or inflates a chunk, then decodes it while it is still in its cache. A chunk is cut
 * where one event seems to end and is decoded on that guess. Results join in file order, where the guess
 * is checked against how the text before really ended; a wrong one is decoded again, in turn. */
#include "chunks.h"

#include "tpa/base/threads.h"

typedef struct {
    const char *path;
    const tpa_read_options *options;
    const tpa_consumer *consumer;
    tpa_shared_names names;
    tpa_chunker *chunker;
    tpa_error *error;

    tpa_turns joining; /* by chunk; guards the fields below */
    tpa_document document;
    tpa_text carry; /* not yet walked */
    uint64_t carry_offset;
    size_t retry_length; /* walking the carry again before it has doubled would be quadratic */
    uint64_t bytes_joined;
    bool failed, ended;
} scanner;

static size_t walk_stretch(tpa_document *document, tpa_walker *walker, tpa_text_range stretch)
{
    walker->consumer->begin(walker->worker);
    size_t done = tpa_walk(document, walker, stretch);
    if (walker->consumer->end)
        walker->consumer->end(walker->worker);
    return done;
}

static bool walk_carry(scanner *s, tpa_walker *walker, bool final)
{
    tpa_text *carry = &s->carry;
    if (!final && carry->length <= s->retry_length && carry->length <= TPA_LARGEST_PIECE)
        return true;
    tpa_pad(carry);
    size_t done = walk_stretch(&s->document, walker,
                               (tpa_text_range){carry->data, carry->length, s->carry_offset, final, false});
    carry->length -= done;
    memmove(carry->data, carry->data + done, carry->length);
    s->carry_offset += done;
    s->retry_length = done ? 0 : 2 * carry->length;
    if (s->document.refusal)
        return false;
    if (carry->length > TPA_LARGEST_PIECE)
        return tpa_fail(
            s->error, "%s: an event, value or run of blanks at byte %llu is longer than the limit of %d MiB",
            s->path, (unsigned long long)s->carry_offset, TPA_LARGEST_PIECE >> 20);
    return s->consumer->commit(walker->worker, s->error);
}

static bool has_damage(const tpa_document *document)
{
    for (tpa_fault fault = 0; fault < TPA_FAULT_COUNT; fault++)
        if (document->result.damage.faults[fault].count)
            return true;
    return false;
}

/* Returns the number of bytes that it is done with. */
static size_t walk_on_guess(tpa_document *guess, tpa_walker *walker, const tpa_chunk *c)
{
    const tpa_consumer *consumer = walker->consumer;
    tpa_text_range stretch = {c->stretch.text, c->stretch.length, c->stretch.offset, false, true};
    if (consumer->guide.pick && tpa_ordinary_chunk(&consumer->guide, c->number)) {
        consumer->begin(walker->worker);
        if (tpa_walk_picked(walker, stretch)) {
            if (consumer->end)
                consumer->end(walker->worker);
            return stretch.length;
        }
    }
    return walk_stretch(guess, walker, stretch);
}

static bool join_chunk(scanner *s, tpa_walker *walker, const tpa_chunk *c, const tpa_document *guess,
                       size_t done)
{
    tpa_document *document = &s->document;
    if (c->is_left_out)
        return true;
    if (!s->carry.length)
        s->carry_offset = c->stretch.offset;
    bool is_guessed_right = c->starts_at_event && !guess->refusal && !s->carry.length &&
                            document->stage == TPA_IN_EVENTS && document->after_event;
    tpa_outline *outline = s->consumer->outline;
    if (outline && guess->outline) {
        guess->outline->is_ordinary &= is_guessed_right && done == c->stretch.length && !c->stretch.final &&
                                       guess->after_event && !has_damage(guess);
        TPA_PUSH(outline->chunk_arena, outline->chunks, *guess->outline);
    }
    if (is_guessed_right) {
        if (!s->consumer->commit(walker->worker, s->error))
            return false;
        document->result.event_count += guess->result.event_count;
        tpa_damage_merge(&document->result.damage, &guess->result.damage);
        document->after_event = guess->after_event;
        s->carry_offset += done;
    } else {
        done = 0;
    }
    tpa_append(&s->carry, c->stretch.text + done, c->stretch.length - done);
    s->bytes_joined = c->stretch.offset + c->stretch.length;
    uint64_t plain_size = tpa_source_plain_size(s->chunker->source);
    if (plain_size && s->options->progress)
        s->options->progress(s->options->progress_context, s->bytes_joined, plain_size);
    return walk_carry(s, walker, c->stretch.final) &&
           (tpa_names_check_limit(&s->names, s->error) || tpa_fail_in(s->error, "%s", s->path));
}

static void work(void *context, size_t index)
{
    (void)index;
    scanner *s = context;
    tpa_arena *arena = tpa_arena_new();
    tpa_names *names = tpa_names_new(arena, &s->names);
    tpa_walker walker = {s->consumer,
                         s->consumer->new_worker(s->consumer->context, arena, names),
                         tpa_decoder_new(arena, names, s->options->portable),
                         {.arena = arena}};
    for (tpa_chunk c = {.buffer.arena = arena}; tpa_next_chunk(s->chunker, &c);) {
        tpa_chunk_outline outline = {true, TPA_NO_BOUNDS, TPA_NO_BOUNDS};
        tpa_document guess = {.stage = TPA_IN_EVENTS,
                              .has_events = true,
                              .after_event = true,
                              .outline = s->consumer->outline ? &outline : NULL};
        size_t done = c.starts_at_event && !c.is_left_out ? walk_on_guess(&guess, &walker, &c) : 0;

        tpa_await_turn(&s->joining, c.number);
        if (!s->ended) {
            s->failed = !join_chunk(s, &walker, &c, &guess, done);
            s->ended = s->failed || (!c.is_left_out && c.stretch.final);
        }
        bool ended = s->ended;
        tpa_pass_turn(&s->joining);
        if (ended)
            break;
    }
    tpa_names_free(names);
    tpa_arena_free(arena);
}

/* Judges the file as a whole, once the threads are done. */
static bool conclude(scanner *s)
{
    tpa_document *document = &s->document;
    tpa_scan_result *result = &document->result;
    tpa_source_ending ending = tpa_source_ended(s->chunker->source);
    const char *path = s->path, *refusal = document->refusal;
    bool cut_off = ending == TPA_SOURCE_TRUNCATED || result->damage.faults[TPA_FAULT_TRUNCATED].count;
    if (ending == TPA_SOURCE_FAILED)
        return tpa_fail_errno(s->error, path);
    if (s->failed && !refusal)
        return false;
    const char *complaint = tpa_source_complaint(s->chunker->source);
    if (!result->event_count && ending == TPA_SOURCE_CORRUPT && complaint)
        return tpa_fail(s->error, "%s: cannot decompress it (%s). Unless it is corrupt, decompress it first",
                        path, complaint);
    if (!result->event_count && ending == TPA_SOURCE_CORRUPT)
        return tpa_fail(s->error, "%s: the compressed data is corrupt before the first event", path);
    if (!result->event_count && cut_off && !document->seems_report && !document->seems)
        return tpa_fail(s->error, "%s: the file is cut off or broken before its first event", path);
    if (refusal && document->has_event_array)
        return tpa_fail(s->error, "%s: %s", path, refusal);
    if (!refusal && !document->has_event_array)
        refusal = document->seems ? document->seems : "it is JSON without a traceEvents array";
    if (!refusal && !result->event_count)
        refusal = "it holds no events";
    if (refusal) {
        bool is_empty = document->stage == TPA_AT_START && !s->bytes_joined;
        tpa_error_code code = is_empty ? TPA_ERROR_OTHER : TPA_ERROR_NOT_A_TRACE;
        if (document->seems_report)
            code = TPA_ERROR_SAVED_REPORT;
        else if (refusal == tpa_execution_trace)
            code = TPA_ERROR_COMPANION;
        return tpa_fail_as(s->error, code, "%s: not a profiler trace: %s", path, refusal);
    }

    tpa_source_note_ending(s->chunker->source, &result->damage, (int64_t)s->bytes_joined);
    return true;
}

bool tpa_scan_source(tpa_source *source, tpa_pool *strings, const tpa_consumer *consumer,
                     tpa_scan_result *result, tpa_error *error)
{
    const tpa_read_options *options = tpa_source_options(source);
    tpa_arena *reading_arena = tpa_arena_new();
    scanner s = {.path = tpa_source_path(source),
                 .options = options,
                 .consumer = consumer,
                 .error = error,
                 .names = {PTHREAD_MUTEX_INITIALIZER, strings},
                 .chunker = tpa_chunker_new(reading_arena, source, consumer),
                 .joining = TPA_FIRST_TURN,
                 .carry.arena = tpa_arena_new()};
    tpa_parallel(options->threads, tpa_threads_up_to(options->threads, TPA_MOST_READING_THREADS), work, &s);
    bool read = conclude(&s);
    *result = s.document.result;
    tpa_arena_free(reading_arena);
    tpa_arena_free(s.carry.arena);
    return read;
}

bool tpa_scan(tpa_input input, const tpa_read_options *options, tpa_pool *strings,
              const tpa_consumer *consumer, tpa_scan_result *result, tpa_error *error)
{
    *result = (tpa_scan_result){0};
    tpa_source *source = tpa_source_open(input, options, error);
    if (!source)
        return false;
    bool read = tpa_scan_source(source, strings, consumer, result, error);
    tpa_source_close(source);
    return read;
}
