/* A second reading that follows an outline writes what a whole reading does. */
#include "generated_trace.h"

#include "rewrite/copy.h"
#include "tpa/read/outline.h"

static const char *written_to(generator *g, int descriptor)
{
    size_t length = (size_t)lseek(descriptor, 0, SEEK_END);
    char *text = TPA_NEW(g->arena, char, length + 1);
    assert_int_equal(pread(descriptor, text, length, 0), length);
    close(descriptor);
    return text;
}

/* Some are damaged, and most gzipped. NULL when the damage leaves no trace. */
static tpa_recording *read_any_trace(generator *g, tpa_input *input, tpa_read_options *options)
{
    tpa_text text = any_trace(g, 150);
    text = below(g, 3) ? text : damaged(g, text);
    *input = (tpa_input){file_of(below(g, 4) ? gzipped(g, text) : text), -1};
    *options = any_options(g);
    options->chunk_bytes = 200 + below(g, 1500);
    options->offsets = true;
    options->outline = tpa_outline_new(g->arena);
    tpa_error error;
    return tpa_read_recording(*input, options, &error);
}

static void copy_if_within(const void *times, const tpa_piece *event, tpa_text *out, tpa_text *later)
{
    (void)later;
    int64_t start = tpa_record_number(event->record, TPA_FIELD_START, 0);
    if (tpa_bounds_meet(*(const tpa_bounds *)times, (tpa_bounds){start, start}))
        tpa_append_slice(out, event->text);
}

static bool meets(const void *times, const tpa_chunk_outline *chunk)
{
    return tpa_bounds_meet(*(const tpa_bounds *)times, chunk->times);
}

PROPERTY(leaving_chunks_out_loses_no_event, 60)
{
    tpa_input input;
    tpa_read_options options;
    tpa_recording *recording = read_any_trace(g, &input, &options);
    if (!recording)
        return;
    tpa_recording_free(recording);
    const tpa_outline *outline = options.outline;
    int64_t moment = outline->chunks.items[below(g, outline->chunks.count)].times.least;
    tpa_bounds times = {moment, moment};
    const char *copies[2];
    for (int is_guided = 0; is_guided < 2; is_guided++) {
        tpa_editor editor = {&times, copy_if_within, .guide = {is_guided ? outline : NULL, &times, meets}};
        tpa_sink sink = {"copy", memfd_create("copy", 0)};
        tpa_error error;
        assert_true(tpa_copy_trace(input, &options, &editor, &sink, &error));
        copies[is_guided] = written_to(g, sink.descriptor);
    }
    assert_same_text(copies[0], copies[1]);
}

PROPERTY(decoding_only_the_edited_events_gives_the_same_copy, 60)
{
    tpa_input input;
    tpa_read_options options;
    tpa_recording *recording = read_any_trace(g, &input, &options);
    if (!recording)
        return;
    tpa_edits edits = {g->arena, tpa_pool_new(g->arena)};
    uint32_t members = tpa_intern_string(edits.texts, "\"tpa_critical\": 1");
    TPA_EACH (track, recording->traces.items->tracks)
        for (size_t i = 0; i < track->gpu.count; i++)
            TPA_PUSH(g->arena, edits.list,
                     (tpa_edit){(int64_t)tpa_event_offset(track, TPA_LANE_GPU, i), members, TPA_ADD_ARGS});
    tpa_recording_free(recording);
    const char *copies[2];
    for (size_t i = 0; i < TPA_COUNT(copies); i++, options.outline = NULL) {
        tpa_sink sink = {"copy", memfd_create("copy", 0)};
        tpa_error error;
        assert_true(tpa_apply_edits(input, &options, &edits, &sink, &error));
        copies[i] = written_to(g, sink.descriptor);
    }
    assert_same_text(copies[1], copies[0]);
    assert_true(!edits.list.count || strstr(copies[0], "tpa_critical"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(leaving_chunks_out_loses_no_event),
        cmocka_unit_test(decoding_only_the_edited_events_gives_the_same_copy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
