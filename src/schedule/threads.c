/* The host's side of the graph: each working thread is a chain of calls and marks. */
#include "builder.h"

void tpa_prepare_threads(tpa_builder *b)
{
    b->threads = TPA_NEW(b->scratch, tpa_thread_state, b->linked->trace->tracks.count);
    for (size_t i = 0; i < b->linked->trace->tracks.count; i++)
        b->threads[i] = (tpa_thread_state){
            .reached = tpa_node_time(b, 0), .last_work = TPA_NO_WORK, .last_stream_wait = INT64_MIN};
}

void tpa_set_lives(tpa_builder *b)
{
    size_t count = b->linked->trace->tracks.count;
    b->schedule->lives = TPA_NEW(b->arena, tpa_period, count);
    for (size_t i = 0; i < count; i++)
        b->schedule->lives[i] = (tpa_period){TPA_END_OF_TIME, INT64_MIN};
    for (size_t i = 0; i < count; i++) {
        const tpa_thread_state *own = &b->threads[i];
        tpa_period *life = &b->schedule->lives[b->schedule->leader[i]];
        if (own->last)
            *life = (tpa_period){tpa_min(life->start, own->first_time), tpa_max(life->end, own->reached)};
    }
}

static uint32_t reach_node(tpa_builder *b, uint32_t track, uint32_t node)
{
    uint32_t leader = b->schedule->leader[track];
    b->threads[track].last = node;
    b->threads[track].reached = tpa_node_time(b, node);
    if (leader != track)
        b->threads[leader].latest_autograd = track + 1;
    return node;
}

/* A thread that calls backward sleeps while the autograd thread runs, and the other way round. Returns the
 * one that ran since this thread last did, or NULL. */
static const tpa_thread_state *handed_over_by(const tpa_builder *b, uint32_t track, int64_t time)
{
    const tpa_thread_state *own = &b->threads[track];
    uint32_t leader = b->schedule->leader[track];
    if (leader == track && !own->latest_autograd)
        return NULL;
    const tpa_thread_state *partner = &b->threads[leader == track ? own->latest_autograd - 1 : leader];
    return partner->reached > own->reached && partner->reached <= time ? partner : NULL;
}

static uint32_t add_host_node(tpa_builder *b, uint32_t track, int64_t time)
{
    const tpa_thread_state *own = &b->threads[track], *partner = handed_over_by(b, track, time);
    if (!own->last)
        b->threads[track].first_time = time;
    tpa_sleep sleep = own->last && !partner ? tpa_sleep_before(b, track, time) : (tpa_sleep){0};
    if (!partner && !sleep.length)
        return reach_node(b, track, tpa_add_node_after(b, own->last, TPA_EDGE_HOST, time, track, false));
    int64_t busy_until = partner ? own->reached : time - sleep.length;
    uint32_t waker = partner ? partner->last : sleep.waker;
    tpa_consider(b, waker, 0, TPA_EDGE_HOST);
    tpa_consider(b, own->last, busy_until - tpa_node_time(b, own->last), TPA_EDGE_HOST);
    return reach_node(b, track, tpa_add_node(b, time, track, false, 0));
}

/* Gives the end of the thread's last call a node, if it has none. */
static uint32_t end_last_call(tpa_builder *b, uint32_t track)
{
    tpa_thread_state *thread = &b->threads[track];
    if (thread->reached != tpa_node_time(b, thread->last))
        thread->last = tpa_add_node_after(b, thread->last, TPA_EDGE_HOST, thread->reached, track, false);
    return thread->last;
}

uint32_t tpa_add_mark(tpa_builder *b, uint32_t track, int64_t time)
{
    if (b->threads[track].last && time <= b->threads[track].reached)
        return end_last_call(b, track);
    return add_host_node(b, track, time);
}

void tpa_add_call(tpa_builder *b, const tpa_linked_call *call, tpa_call_work launched)
{
    tpa_thread_state *thread = &b->threads[call->track];
    if (call->kind == TPA_CALL_STREAM_WAIT && !call->has_work) {
        tpa_note_stream_wait(b, call);
        return;
    }
    bool is_nested = thread->last && call->call->span.start < thread->reached;
    if (!is_nested)
        thread->call_start = add_host_node(b, call->track, call->call->span.start);
    tpa_issue(b, launched, thread->call_start);
    if (call->has_work) {
        thread->just_waited = false;
        thread->last_work = TPA_LAST(launched);
    }
    if (is_nested)
        return;
    uint32_t own = call->has_work ? thread->last_work : TPA_NO_WORK;
    uint32_t end = tpa_end_call(b, call, thread->call_start, own);
    if (end)
        reach_node(b, call->track, end);
    thread->reached = call->call->span.end;
    /* The path is cut into phases at its nodes. */
    if (b->linked->selected.filters.phase)
        end_last_call(b, call->track);
}

void tpa_add_busy_wait(tpa_builder *b, const tpa_linked_call *first)
{
    bool is_spin;
    const tpa_linked_call *last = first + tpa_count_polls(b, first, &is_spin) - 1;
    reach_node(b, first->track,
               tpa_end_polls(b, last, add_host_node(b, first->track, first->call->span.start)));
}
