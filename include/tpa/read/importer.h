/* An input format. Each is one file that defines a global `const tpa_importer NAME = {...}`; the build lists
 * them. A file that none recognises is read as Chrome-trace JSON. */
#ifndef TPA_READ_IMPORTER_H
#define TPA_READ_IMPORTER_H

#include "tpa/read/source.h"
#include "tpa/trace/builder.h"

/* For each of the files that Huawei's profiler writes. */
#define TPA_ASCEND_REFUSAL \
    "it is a profile of an Ascend NPU, whose device events tpa does not read; for the host's ops alone, " \
    "export a torch.profiler trace with ProfilerActivity.CPU"

/* One file on its way into the store. */
typedef struct {
    tpa_input input;
    const tpa_read_options *options;
    tpa_source *source; /* at its first byte, inflated */
    tpa_trace_builder *builder;
    tpa_arena *scratch; /* freed when the file has been read */
    tpa_error *error;
    /* An importer may set this, to mend the recording once its events are in order. */
    void (*finish)(tpa_recording *recording);
} tpa_import;

typedef struct tpa_importer {
    /* Judges by the start of the inflated file, which a NUL follows. No two importers may accept one file. */
    bool (*sniff)(tpa_slice head);
    /* Fills the builder. A failure's message names the file. */
    bool (*load)(tpa_import *import);
} tpa_importer;

/* Ends with NULL. */
extern const tpa_importer *const tpa_importer_registry[];

/* tpa_read_recording, for a source that is already open. It closes the source. */
tpa_recording *tpa_import_source(tpa_input input, tpa_source *source, tpa_error *error);

#endif
