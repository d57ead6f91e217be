/* SGLang writes ID-TP-1-DP-0-PP-0-DECODE, vLLM dp0_pp0_tp1_dcp0_ep0_rank1, and most scripts rank1. */
#include "tpa/gather/worker_name.h"

#include "tpa/base/text.h"
#include "tpa/gather/files.h"

#include <ctype.h>
#include <stdlib.h>

/* A longer number in a file's name is a process id or a time. */
enum { MOST_DIGITS = 6 };

/* The number after the label's first use with one, or -1. */
static int64_t number_after(const char *name, const char *label)
{
    for (const char *at = name; (at = strcasestr(at, label)); at++) {
        const char *digits = at + strlen(label);
        digits += *digits == '-' || *digits == '_';
        if (isdigit((unsigned char)*digits) && strspn(digits, "0123456789") <= MOST_DIGITS)
            return strtoll(digits, NULL, 10);
    }
    return -1;
}

/* Users put "tp8" and "dp2" in names for a job's sizes, so only vLLM's whole sequence counts. */
static void read_vllm_places(const char *name, tpa_worker_name *worker)
{
    for (const char *at = name; (at = strstr(at, "dp")); at++) {
        const char *pp = at + 2 + strspn(at + 2, "0123456789");
        if (pp == at + 2 || !tpa_starts_with(pp, "_pp"))
            continue;
        const char *tp = pp + 3 + strspn(pp + 3, "0123456789");
        if (!tpa_starts_with(tp, "_tp"))
            continue;
        worker->dp = number_after(at, "dp");
        worker->pp = number_after(pp, "pp");
        worker->tp = number_after(tp, "tp");
    }
}

static tpa_file_stage stage_in(const char *name)
{
    if (strcasestr(name, "-EXTEND.") || strcasestr(name, "-PREFILL."))
        return TPA_PREFILL_FILE;
    return strcasestr(name, "-DECODE.") ? TPA_DECODE_FILE : TPA_UNSPLIT_FILE;
}

tpa_worker_name tpa_parse_worker_name(const char *path)
{
    const char *name = tpa_base_name(path);
    tpa_worker_name worker = {.rank = number_after(name, "rank"), .tp = number_after(name, "TP-"), -1, -1};
    if (worker.tp >= 0) {
        const char *places = strcasestr(name, "TP-");
        worker.pp = number_after(places, "-PP-");
        worker.dp = number_after(places, "-DP-");
        worker.stage = stage_in(places);
    } else {
        read_vllm_places(name, &worker);
    }
    if (worker.rank < 0 && worker.tp < 0)
        worker.rank = number_after(name, "worker");
    return worker;
}
