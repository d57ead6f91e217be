/* The first sentences on a hang, and on memory. They are all that a report of dumps has. */
#include "hang_phrases.h"

#include "tpa/base/sort.h"

#include <inttypes.h>
#include <math.h>

static const char *sized(tpa_report *run, tpa_row row, tpa_field_id field)
{
    return tpa_format_scaled(run->arena, tpa_get_real(row, field), "B");
}

static void describe_hang(tpa_report *run)
{
    const tpa_table *hang = tpa_table_in(run, HANG_TABLE), *groups = tpa_table_in(run, DUMPED_GROUPS_TABLE);
    int64_t dumps = tpa_get(tpa_summary(run), SUMMARY_DUMP_COUNT);
    int64_t collectives = tpa_table_sum(groups, DUMPED_GROUPS_COUNT);
    if (tpa_row_count(hang))
        TPA_HEADLINE(run, "Hang: %s.", tpa_describe_hang(run->arena, hang).title);
    else if (dumps && !collectives)
        TPA_HEADLINE(run,
                     "The dumps hold no collective: either all had finished, or TORCH_FR_BUFFER_SIZE was 0.");
    else if (dumps == 1)
        TPA_HEADLINE(
            run, "One dump cannot show who is at fault in a hang: name the folder with those of all ranks.");
    else if (dumps)
        TPA_HEADLINE(run, "No hang: the %" PRId64 " collectives in the dumps of %" PRId64 " ranks match.",
                     collectives, dumps);
}

static bool is_host(tpa_row row)
{
    return tpa_equal(tpa_get_text(row, MEMORY_DEVICE), "cpu");
}

/* The GPU with the highest peak; the host only where there is none. */
static tpa_row fullest_device(const tpa_table *memory)
{
    tpa_row best = {0};
    for (size_t i = 0; i < tpa_row_count(memory); i++) {
        tpa_row row = tpa_row_at(memory, i);
        bool is_higher =
            tpa_get_real(row, MEMORY_PEAK_ALLOCATED_BYTES) > tpa_get_real(best, MEMORY_PEAK_ALLOCATED_BYTES);
        if (tpa_known(row, MEMORY_PEAK_ALLOCATED_BYTES) &&
            (!best.cells || (is_host(best) == is_host(row) ? is_higher : is_host(best))))
            best = row;
    }
    return best;
}

static void append_roles(tpa_text *text, tpa_report *run, tpa_row device)
{
    static const double least_named_share = 0.05;
    const tpa_table *roles = tpa_table_in(run, MEMORY_ROLES_TABLE);
    double peak = tpa_get_real(device, MEMORY_PEAK_ALLOCATED_BYTES);
    const char *separator = ": ";
    for (size_t i = 0; i < tpa_row_count(roles); i++) {
        tpa_row row = tpa_row_at(roles, i);
        const char *role = tpa_get_text(row, MEMORY_ROLES_ROLE);
        if (!role || tpa_get(row, MEMORY_ROLES_RANK) != tpa_get(device, MEMORY_RANK) ||
            !tpa_equal(tpa_get_text(row, MEMORY_ROLES_DEVICE), tpa_get_text(device, MEMORY_DEVICE)) ||
            tpa_get_real(row, MEMORY_ROLES_BYTES) < least_named_share * peak)
            continue;
        role = tpa_equal(role, "optimizer_state") ? "optimizer state" : *role == '(' ? "other" : role;
        tpa_append_format(text, "%s%s %s%.0f%%", separator, role,
                          tpa_get_real(row, MEMORY_ROLES_ESTIMATED_BYTES) > 0 ? "~" : "",
                          100 * tpa_get_real(row, MEMORY_ROLES_BYTES) / peak);
        separator = ", ";
    }
}

/* The rank with least room sets the batch. */
static double batch_factor(const tpa_table *memory)
{
    double least = NAN;
    for (size_t i = 0; i < memory->row_count; i++)
        least = fmin(least, tpa_get_real(tpa_row_at(memory, i), MEMORY_BATCH_FACTOR));
    return least;
}

static void note_summed_owners(tpa_report *run, const tpa_table *memory, tpa_row fullest)
{
    size_t namesakes = 0;
    for (size_t i = 0; i < memory->row_count; i++)
        namesakes += tpa_equal(tpa_get_text(tpa_row_at(memory, i), MEMORY_DEVICE),
                               tpa_get_text(fullest, MEMORY_DEVICE));
    if (namesakes > 1)
        TPA_NOTE(run,
                 "\"Memory at the peak\" sums the %zu ranks whose device has that number; --rank takes one.",
                 namesakes);
}

static void describe_memory(tpa_report *run)
{
    static const double least_useful_factor = 1.1;  /* less is within the estimate's error */
    static const double most_believed_factor = 100; /* beyond, what was too small to see would decide */
    const tpa_table *memory = tpa_table_in(run, MEMORY_TABLE);
    tpa_row row = fullest_device(memory);
    if (!row.cells || (is_host(row) && tpa_get(tpa_summary(run), SUMMARY_GPU_EVENT_COUNT)))
        return;
    bool is_snapshot = tpa_known(row, MEMORY_RESERVED_BYTES);
    tpa_text text = {.arena = run->arena};
    tpa_append_format(&text, "%s peaks at %s", is_host(row) ? "Host memory" : "GPU memory",
                      sized(run, row, MEMORY_PEAK_ALLOCATED_BYTES));
    if (tpa_known(row, MEMORY_CAPACITY_BYTES))
        tpa_append_format(&text, " of %s", sized(run, row, MEMORY_CAPACITY_BYTES));
    else if (is_snapshot)
        tpa_append_format(&text, ", with up to %s reserved", sized(run, row, MEMORY_PEAK_RESERVED_BYTES));
    if (tpa_get(tpa_row_at(memory, 0), MEMORY_RANK) !=
        tpa_get(tpa_row_at(memory, memory->row_count - 1), MEMORY_RANK)) {
        tpa_append_format(&text, " on rank %" PRId64, tpa_get(row, MEMORY_RANK));
        note_summed_owners(run, memory, row);
    }
    if (!is_snapshot)
        append_roles(&text, run, row);
    tpa_append_string(&text, ".");
    if (tpa_get_real(row, MEMORY_GROWTH_BYTES) > 0)
        tpa_append_format(&text, " It grows by %s a step.", sized(run, row, MEMORY_GROWTH_BYTES));
    else if (tpa_known(row, MEMORY_GROWTH_BYTES))
        tpa_append_string(&text, " It does not grow.");
    double factor = batch_factor(memory);
    if (factor > most_believed_factor)
        tpa_append_format(&text, " Over %.0fx the batch should fit.", most_believed_factor);
    else if (factor >= least_useful_factor)
        tpa_append_format(&text, " About %.*fx the batch should fit.", factor < 10,
                          factor < 10 ? floor(10 * factor) / 10 : floor(factor));
    else if (!isnan(factor))
        tpa_append_string(&text, " A larger batch is unlikely to fit.");
    TPA_HEADLINE(run, "%s", text.data);
    if (!is_snapshot)
        return;
    TPA_HEADLINE(run,
                 "At the snapshot, %s of %s reserved is allocated; %s is free in fragments, and %s in unused "
                 "segments.",
                 sized(run, row, MEMORY_ALLOCATED_BYTES), sized(run, row, MEMORY_RESERVED_BYTES),
                 sized(run, row, MEMORY_FRAGMENTED_BYTES), sized(run, row, MEMORY_CACHED_BYTES));
    if (!tpa_known(row, MEMORY_ALLOCATION_COUNT))
        TPA_NOTE(run, "The snapshot has no history, so its peak is the moment at which it was taken: call "
                      "torch.cuda.memory._record_memory_history() first.");
}

static void conclude(tpa_run_results *run)
{
    describe_hang(run->report);
    describe_memory(run->report);
}

const tpa_analysis tpa_trouble_headlines_analysis = {NULL, {NULL}, conclude, .stands_alone = true};
