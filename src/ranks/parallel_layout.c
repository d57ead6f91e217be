/* The kind of parallelism that each process group serves: by its description, else by what it carries. */
#include "tpa/ranks/across_ranks.h"

#include "tpa/base/sort.h"
#include "tpa/table/fields.h"

#include <inttypes.h>
#include <math.h>

static const tpa_column columns[] = {
    {"role", TPA_TEXT, TPA_KEY, TPA_BRIEF, "data, sharded_data, tensor, pipeline, expert or context"},
    {"description", TPA_TEXT, TPA_KEY, TPA_BRIEF, "As the program gave it"},
    {"size", TPA_INTEGER, TPA_KEY, TPA_BRIEF, "Ranks in one group"},
    {"inferred", TPA_FLAG, TPA_MAX, TPA_BRIEF,
     "The role comes from the collectives, not from the description"},
    {"groups", TPA_INTEGER, TPA_SUM, TPA_BRIEF, "Such groups among the ranks that were given"},
    {"count", TPA_INTEGER, TPA_SUM, TPA_BRIEF, "Their calls, on all ranks"},
    {"bytes", TPA_BYTES, TPA_SUM, TPA_BRIEF | TPA_MEASURE, "The sum of those calls' sizes"},
};

const tpa_schema tpa_process_groups_schema = {
    "process_groups", "Process groups", "The named groups that communicated, by their kind of parallelism",
    TPA_COLUMNS(columns)};

/* Bytes. Anything up to this is a loss, a norm or a flag, and says nothing of its group. */
enum { LARGEST_STATISTIC = 1024 };

/* Bytes that a group carried. */
typedef struct {
    const tpa_collective_form *form;
    int64_t count;
    double all, between_stages, all_to_all, gathered;
    double reduced_in_forward, reduced_later, scattered_later;
} traffic;

static bool is_forward(const char *phase)
{
    return phase && !tpa_equal(phase, tpa_phase_name(TPA_BACKWARD)) &&
           !tpa_equal(phase, tpa_phase_name(TPA_OPTIMIZER));
}

static void add_call(const tpa_joined_run *run, uint32_t call, traffic *group)
{
    const tpa_collective_form *form = group->form = tpa_form_of(run, call);
    double bytes = run->graphs.calls.items[call].bytes;
    bool scatters = tpa_equal(form->kind, "reduce_scatter"),
         reduces = scatters || tpa_equal(form->kind, "allreduce");
    group->count++;
    group->all += bytes;
    if (!(bytes > LARGEST_STATISTIC))
        return;
    if (tpa_is_transfer(run, call) && run->ranks.items[tpa_rank_of(run, call)].stage != TPA_NO_STAGE)
        group->between_stages += bytes;
    else if (tpa_equal(form->kind, "all_to_all"))
        group->all_to_all += bytes;
    else if (tpa_equal(form->kind, "allgather"))
        group->gathered += bytes;
    else if (reduces && is_forward(form->phase))
        group->reduced_in_forward += bytes;
    else if (reduces && form->phase)
        *(scatters ? &group->scattered_later : &group->reduced_later) += bytes;
}

/* Tensor parallelism reduces about as much in each pass; data parallelism reduces gradients alone. */
static const char *role_by_traffic(const traffic *group)
{
    enum { MOST_LATER_PER_FORWARD = 4 };
    if (group->between_stages > 0)
        return "pipeline";
    if (group->reduced_in_forward * MOST_LATER_PER_FORWARD > group->reduced_later + group->scattered_later)
        return "tensor";
    if (group->scattered_later > 0 && group->gathered > 0)
        return "sharded_data";
    if (group->all_to_all > group->reduced_later)
        return "expert";
    return group->reduced_later > 0 ? "data" : NULL;
}

static void add_group(const tpa_joined_run *run, const traffic *group)
{
    const char *role = group->form->role ? group->form->role : role_by_traffic(group);
    tpa_row row = tpa_row_begin(tpa_report_table(run->report, &tpa_process_groups_schema));
    tpa_put_text(row, "role", role);
    tpa_put_text(row, "description", group->form->description);
    if (group->form->group_size)
        tpa_put(row, "size", group->form->group_size);
    if (role)
        tpa_put(row, "inferred", !group->form->role);
    tpa_put(row, "groups", 1);
    tpa_put(row, "count", group->count);
    tpa_put_real(row, "bytes", group->all);
    tpa_row_commit(row);
}

/* Stages may talk through pairs of ranks, or through the group of all, so their number is not a group's size.
 */
static void describe_layout(const tpa_joined_run *run)
{
    size_t stages = tpa_row_count(tpa_report_find(run->report, tpa_pipeline_stages_schema.name));
    tpa_table *groups = tpa_report_find(run->report, tpa_process_groups_schema.name);
    tpa_text text = {.arena = run->arena};
    tpa_strings roles = {0};
    if (stages) {
        tpa_append_format(&text, "pipeline %zu", stages);
        TPA_PUSH(run->arena, roles, "pipeline");
    }
    if (groups)
        tpa_table_finish(groups);
    for (size_t i = 0; i < tpa_row_count(groups); i++) {
        tpa_row row = tpa_row_at(groups, i);
        const char *role = tpa_get_text(row, PROCESS_GROUPS_ROLE);
        if (!role || tpa_get(row, PROCESS_GROUPS_SIZE) < 2 || tpa_has_string(&roles, role))
            continue;
        TPA_PUSH(run->arena, roles, role);
        tpa_append_item(&text, ", ",
                        tpa_format(run->arena, "%s %" PRId64, role, tpa_get(row, PROCESS_GROUPS_SIZE)));
    }
    tpa_put_text(tpa_summary(run->report), "parallel_layout", text.data);
}

void tpa_find_layout(const tpa_joined_run *run)
{
    traffic *groups = TPA_NEW(run->arena, traffic, run->group_count);
    for (uint32_t call = 0; call < run->graphs.calls.count; call++)
        add_call(run, call, &groups[run->group_of[run->graphs.calls.items[call].form]]);
    for (uint32_t i = 1; i < run->group_count; i++)
        if (groups[i].form)
            add_group(run, &groups[i]);
    describe_layout(run);
}
