#include "detailed_pass.h"

#include "tpa/gather/files.h"
#include "tpa/graphs/passes.h"
#include "tpa/import/file_sets.h"
#include "tpa/read/importer.h"
#include "tpa/read/members.h"
#include "tpa/trace/recorded.h"

#include <sys/stat.h>

static bool is_whole(const tpa_recording *recording)
{
    for (tpa_fault fault = 0; fault < TPA_FAULT_COUNT; fault++)
        if (recording->damage.faults[fault].count &&
            (fault == TPA_FAULT_TRUNCATED || fault == TPA_FAULT_CORRUPT || fault == TPA_FAULT_UNREADABLE))
            return false;
    return true;
}

void add_detailed_pass(tpa_recording *recording, const char *path, tpa_threads *threads)
{
    const tpa_recorded *own = recording->recorded;
    if (!own || own->is_detailed || !own->name || !own->id || recording->traces.count != 1)
        return;
    const char *other = tpa_format(recording->arena, "%.*sdetail/%s", (int)(tpa_base_name(path) - path), path,
                                   tpa_base_name(own->name));
    /* The folder may have been unpacked, or compressed in another way. */
    const char *repacked = tpa_find_in_any_compression(
        recording->arena,
        tpa_copy_string(recording->arena, other, strlen(other) - tpa_compression_ending(other)));
    other = repacked ? repacked : other;
    struct stat status;
    if (stat(tpa_stored_path(other), &status) != 0 || !S_ISREG(status.st_mode)) {
        tpa_recording_note(recording,
                           "The second pass, with shapes, modules and memory, is not in detail/ beside "
                           "the trace.");
        return;
    }
    tpa_error error = {""};
    tpa_recording *detailed =
        tpa_read_recording((tpa_input){other, -1}, &(tpa_read_options){threads}, &error);
    if (!detailed)
        tpa_recording_note(recording, "The second pass is not used: %s.", error.message);
    else if (!detailed->recorded || !detailed->recorded->is_detailed ||
             !tpa_equal(detailed->recorded->id, own->id))
        tpa_recording_note(recording, "The second pass is not used: %s is of another recording.", other);
    else if (!is_whole(detailed))
        tpa_recording_note(recording, "The second pass is not used: %s is damaged.", other);
    else
        tpa_join_passes(recording, detailed);
    tpa_recording_free(detailed);
}
