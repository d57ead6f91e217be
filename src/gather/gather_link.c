#include "gather_link.h"

#include "tpa/gather/worker_name.h"

tpa_run_linker tpa_run_linker_begin(tpa_arena *arena, const tpa_run_request *request)
{
    return (tpa_run_linker){arena, request->files, *request->link, request->step_choice,
                            .places.arena = arena};
}

static tpa_linked *link_whole(const tpa_run_linker *linker, const tpa_link_ticket *ticket, tpa_error *error)
{
    tpa_linked *whole = tpa_link_whole(ticket->trace, &linker->options, error);
    tpa_rank_steps *rank = ticket->rank;
    tpa_await_turn(&rank->turns, ticket->turn);
    for (size_t i = 1; whole && i < whole->steps.count; i++)
        if (!whole->steps.items[i].is_numbered)
            whole->steps.items[i].number += rank->step_count;
    rank->step_count += whole ? (int64_t)whole->steps.count - 1 : 0;
    tpa_pass_turn(&rank->turns);
    return whole;
}

/* Where SGLang wrote a file per stage, users mean the decode steps. */
static bool leaves_choice_to_decode(const tpa_run_linker *linker, const char *path)
{
    if (tpa_parse_worker_name(path).stage != TPA_PREFILL_FILE)
        return false;
    TPA_EACH (file, linker->files->files)
        if (tpa_parse_worker_name(file->path).stage == TPA_DECODE_FILE)
            return true;
    return false;
}

tpa_link_ticket tpa_take_ticket(tpa_run_linker *linker, const tpa_trace *trace, tpa_origin origin,
                                tpa_error *error)
{
    if (!tpa_map_get(&linker->places, (uint64_t)origin.rank)) {
        TPA_PUSH(linker->arena, linker->ranks, TPA_NEW(linker->arena, tpa_rank_steps, 1));
        TPA_LAST(linker->ranks)->turns = TPA_FIRST_TURN;
        tpa_map_put(&linker->places, (uint64_t)origin.rank, (uint32_t)linker->ranks.count);
    }
    tpa_rank_steps *rank = linker->ranks.items[tpa_map_get(&linker->places, (uint64_t)origin.rank) - 1];
    tpa_link_ticket ticket = {trace, rank, rank->recording_count++};
    if (!linker->chooser.is_wanted || linker->chooser.is_made)
        return ticket;
    ticket.is_linked = true;
    tpa_linked *whole = link_whole(linker, &ticket, error);
    if (whole && leaves_choice_to_decode(linker, origin.file)) {
        tpa_linked_free(whole);
        tpa_fail_as(error, TPA_ERROR_NO_SUCH_SPAN, "--step: the decode files choose the step");
    } else if (whole) {
        linker->choosing_path = origin.file;
        ticket.linked = tpa_select_choosing(whole, &linker->options, &linker->chooser, error);
    }
    return ticket;
}

tpa_linked *tpa_link_by_ticket(tpa_run_linker *linker, const tpa_link_ticket *ticket, tpa_error *error)
{
    if (ticket->is_linked)
        return ticket->linked;
    tpa_linked *whole = link_whole(linker, ticket, error);
    return whole ? tpa_select_choosing(whole, &linker->options, &linker->chooser, error) : NULL;
}
