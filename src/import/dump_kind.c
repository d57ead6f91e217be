#include "tpa/import/dump_kind.h"

#include "values.h"

/* As much as every caller has, so that all judge alike. */
enum { TELLING_BYTES = 1 << 12 };

static bool mentions(tpa_slice head, const char *word)
{
    return memmem(head.at, head.length < TELLING_BYTES ? head.length : TELLING_BYTES, word, strlen(word));
}

/* A Chrome trace has a pg_config too, further in. */
static bool opens_with_key_of_dump(const char *text)
{
    static const char *const keys[] = {"\"comm_lib_version\"", "\"entries\"",   "\"nccl_comm_state\"",
                                       "\"nccl_version\"",     "\"pg_config\"", "\"pg_status\"",
                                       "\"version\"",          "\"segments\"",  "\"allocator_settings\""};
    text = tpa_skip_blanks(tpa_skip_byte_order_mark(text));
    for (size_t i = 0; *text == '{' && i < TPA_COUNT(keys); i++)
        if (tpa_starts_with(tpa_skip_blanks(text + 1), keys[i]))
            return true;
    return false;
}

tpa_dump_kind tpa_dump_kind_of(tpa_slice head)
{
    bool is_pickle = *head.at == '\x80';
    if (!is_pickle && (!opens_with_key_of_dump(head.at) || mentions(head, "\"traceEvents\"") ||
                       mentions(head, "\"distributedInfo\"")))
        return TPA_NO_DUMP;
    if (mentions(head, "segment_type") || mentions(head, "device_traces"))
        return TPA_SNAPSHOT;
    if (mentions(head, "pg_config") || mentions(head, "pg_status") || mentions(head, "collective_seq_id") ||
        mentions(head, "comm_lib_version") || mentions(head, "nccl_comm_state"))
        return TPA_FLIGHT_RECORD;
    return is_pickle ? TPA_OTHER_PICKLE : TPA_NO_DUMP;
}

static bool is_dump(tpa_slice head)
{
    return tpa_dump_kind_of(head) != TPA_NO_DUMP;
}

static bool refuse_dump(tpa_import *import)
{
    static const char *const names[] = {[TPA_OTHER_PICKLE] = "a Python pickle",
                                        [TPA_SNAPSHOT] = "a memory snapshot",
                                        [TPA_FLIGHT_RECORD] = "a Flight Recorder dump"};
    return tpa_import_fail(import, TPA_ERROR_COMPANION,
                           "it is %s, and this needs a trace; tpa analyze reads snapshots and dumps",
                           names[tpa_dump_kind_of(tpa_source_head(import->source))]);
}

const tpa_importer tpa_dump_refusal = {is_dump, refuse_dump};
