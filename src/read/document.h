/* Walks the top level of a trace and hands its pieces to a consumer. The walk can stop at any piece
 * and go on with more text, so its result never depends on how the text was divided. */
#ifndef TPA_READ_DOCUMENT_H
#define TPA_READ_DOCUMENT_H

#include "decode.h"
#include "tpa/read/outline.h"

enum { TPA_LARGEST_PIECE = 32 << 20 };

typedef enum { TPA_AT_START, TPA_IN_OBJECT, TPA_IN_EVENTS, TPA_AT_END, TPA_IGNORING } tpa_stage;

typedef struct {
    tpa_stage stage;
    bool is_bare_array, has_members, has_event_array, has_events;
    bool after_member, after_event; /* a comma is due */
    const char *seems;              /* what its keys suggest that it is, if no trace */
    bool seems_report;
    const char *refusal; /* set when reading must stop */
    tpa_scan_result result;
    tpa_chunk_outline *outline; /* of the events walked; may be NULL */
} tpa_document;

typedef struct {
    const tpa_consumer *consumer;
    void *worker;
    tpa_decoder *decoder;
    tpa_text repaired;
} tpa_walker;

typedef struct {
    const char *text; /* followed by TPA_PADDING */
    size_t length;
    uint64_t offset;
    bool final;       /* nothing follows: close what is open */
    bool events_only; /* stop at the array's end, as nothing is known of the document around it */
} tpa_text_range;

/* Returns the number of bytes that it is done with. */
size_t tpa_walk(tpa_document *document, tpa_walker *walker, tpa_text_range stretch);

/* Walks an ordinary chunk, and decodes only the events that the guide picks. False if one is not there. */
bool tpa_walk_picked(tpa_walker *walker, tpa_text_range stretch);

/* The refusal of an execution trace, which PyTorch writes beside its profiler traces. */
extern const char tpa_execution_trace[];
/* What a file that starts with these bytes, and not with JSON, seems to be. */
const char *tpa_identify_bytes(const char *bytes, size_t length, bool *is_workbook);
/* Notes what a top-level key suggests. May refuse the document. */
void tpa_identify_key(tpa_document *document, tpa_slice key);

typedef enum { TPA_NO_ARCHIVE, TPA_TAR, TPA_ZIP, TPA_WORKBOOK } tpa_archive_format;
/* The head is followed by a NUL. */
tpa_archive_format tpa_archive_format_of(tpa_slice head);

#endif
