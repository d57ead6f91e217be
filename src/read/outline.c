#include "tpa/read/outline.h"

tpa_outline *tpa_outline_new(tpa_arena *arena)
{
    tpa_outline *outline = TPA_NEW(arena, tpa_outline, 1);
    outline->chunk_arena = tpa_arena_branch(arena);
    outline->bookmark_arena = tpa_arena_branch(arena);
    return outline;
}

static bool is_own_word(tpa_slice word)
{
    return word.length > strlen("\"tpa_") && memcmp(word.at, "\"tpa_", strlen("\"tpa_")) == 0;
}

void tpa_outline_event(tpa_chunk_outline *chunk, const tpa_record *record)
{
    int64_t start = tpa_record_number(record, TPA_FIELD_START, 0), end;
    int64_t correlation = tpa_record_number(record, TPA_FIELD_CORRELATION, 0);
    tpa_slice phase = record->words[TPA_WORD_PHASE];
    if (__builtin_add_overflow(start, tpa_record_number(record, TPA_FIELD_DURATION, 0), &end) ||
        end < start || !phase.length || phase.at[1] == 'M' || phase.at[1] == 'B' || phase.at[1] == 'E' ||
        record->has_own_args || (record->has_args && record->args.text[TPA_ARG_COST_SOURCE]) ||
        is_own_word(record->words[TPA_WORD_CATEGORY]) || is_own_word(record->words[TPA_WORD_NAME]))
        chunk->is_ordinary = false;
    tpa_widen(&chunk->times, start, end);
    if (correlation)
        tpa_widen(&chunk->correlations, correlation, correlation);
}
