/* What tpa record adds to a trace, under the key "tpa_record". data/record/ writes it. */
#ifndef TPA_TRACE_RECORDED_H
#define TPA_TRACE_RECORDED_H

#include <stdbool.h>
#include <stdint.h>

/* Numbers are 0, and text is NULL, where the recorder did not know. */
typedef struct tpa_recorded {
    const char *name; /* of its file when it was written; the detailed pass has the same in detail/ */
    const char *id;   /* the two passes share it */
    bool is_detailed;
    bool steps_are_calls;                   /* of the model, as no optimizer stepped */
    int64_t unprofiled_step, profiled_step; /* nanoseconds: means, both by the recorder's clock */
    int64_t parameters, trainable_parameters, batch_tokens, context_length;
    const char *config; /* the model's Hugging Face config, as JSON */

    /* Set when the detailed pass is matched to this one. */
    int64_t event_count, matched_count; /* ops, annotations, launches and syncs in the steps */
    bool refused_shapes;                /* some ops' shapes were not the same in every step */
} tpa_recorded;

#endif
