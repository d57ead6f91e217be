/* Chooses a file's importer by its content, and runs it. */
#include "chrome.h"

static const tpa_importer *importer_for(tpa_slice head)
{
    for (const tpa_importer *const *importer = tpa_importer_registry; *importer; importer++)
        if ((*importer)->sniff(head))
            return *importer;
    return NULL;
}

tpa_recording *tpa_import_source(tpa_input input, tpa_source *source, tpa_error *error)
{
    const tpa_read_options *options = tpa_source_options(source);
    tpa_import import = {input, options, source, tpa_builder_new(options->offsets), tpa_arena_new(), error};
    const tpa_importer *importer = importer_for(tpa_source_head(source));
    bool loaded = importer ? importer->load(&import) : tpa_load_chrome_trace(&import);
    tpa_source_close(source);
    tpa_arena_free(import.scratch);
    if (!loaded) {
        tpa_builder_abandon(import.builder);
        return NULL;
    }
    tpa_recording *recording = tpa_builder_finish(import.builder, options->threads, error);
    if (!recording)
        tpa_fail_in(error, "%s", input.path);
    else if (import.finish)
        import.finish(recording);
    return recording;
}

tpa_recording *tpa_read_recording(tpa_input input, const tpa_read_options *options, tpa_error *error)
{
    tpa_source *source = tpa_source_open(input, options, error);
    return source ? tpa_import_source(input, source, error) : NULL;
}
