#include "rocprof_strays.h"

#include "set_names.h"
#include "tpa/base/pool.h"
#include "tpa/read/members.h"
#include "values.h"

/* The files of one prefix, or one file whose name is of no set. */
typedef struct {
    const char *example;
    unsigned members;    /* a bit for each of tpa_rocprof_members */
    const char *kernels; /* the path of its kernel trace, or NULL */
} group;

/* The headings and some rows, whose times no other recording has. */
static const char *head_of(tpa_arena *arena, const char *path)
{
    tpa_source *source = tpa_source_peek(path);
    const char *head = tpa_format(arena, "%s", source ? tpa_source_head(source).at : "");
    tpa_source_close(source);
    return head;
}

/* NULL for any other table. */
static const char *member_by_content(const char *head)
{
    static const struct {
        const char *heading, *word, *member;
    } signs[] = {
        {"Logical_Node_Id", "Agent_Type", "agent_info"},  {"End_Timestamp", "Counter_Name", NULL},
        {"End_Timestamp", "Kernel_Name", "kernel_trace"}, {"End_Timestamp", "Direction", "memory_copy_trace"},
        {"End_Timestamp", "MARKER_", "marker_api_trace"}, {"End_Timestamp", "RCCL_API", "rccl_api_trace"},
        {"End_Timestamp", "HIP_", "hip_api_trace"},       {"End_Timestamp", "HSA_", "hsa_api_trace"}};
    for (size_t i = 0; i < TPA_COUNT(signs); i++)
        if (strcasestr(head, signs[i].heading) && strcasestr(head, signs[i].word))
            return signs[i].member;
    return NULL;
}

static unsigned bit_of(const char *member)
{
    for (unsigned i = 0; tpa_rocprof_members[i]; i++)
        if (tpa_equal(tpa_rocprof_members[i], member))
            return 1U << i;
    return 0;
}

typedef struct {
    tpa_arena *arena;
    tpa_pool *keys;
    TPA_VEC(group) groups; /* by key */
} grouping;

static void add_file(grouping *g, const char *path)
{
    tpa_set_name name = tpa_parse_set_name(path);
    const char *member = name.member ? name.member : member_by_content(head_of(g->arena, path));
    size_t index = tpa_intern(g->keys, path, name.member ? name.prefix_length : strlen(path)) - 1;
    if (index >= g->groups.count)
        TPA_PUSH(g->arena, g->groups, (group){path});
    group *own = &g->groups.items[index];
    if (bit_of(member) && (!own->members || strcmp(path, own->example) > 0))
        own->example = path;
    own->members |= bit_of(member);
    if (tpa_equal(member, "kernel_trace"))
        own->kernels = path;
}

/* Two recordings have some kind of file in common. The halves of one have none, unless one is a copy. */
static bool completes(tpa_arena *arena, const group *own, const group *other)
{
    unsigned gained = other->members & ~own->members & ~bit_of("agent_info");
    if (!gained || !own->members)
        return false;
    if (!(own->members & other->members))
        return true;
    return own->members == bit_of("kernel_trace") && other->kernels &&
           tpa_equal(head_of(arena, own->kernels), head_of(arena, other->kernels));
}

bool tpa_check_no_strays(tpa_import *import)
{
    tpa_arena *arena = import->scratch;
    const char *path = import->input.path, *slash = strrchr(path, '/');
    /* With "./", no prefix is empty. */
    const char *folder = slash ? tpa_copy_string(arena, path, (size_t)(slash + 1 - path)) : "./";
    tpa_strings entries = {0};
    tpa_error ignored; /* a folder that cannot be listed shows no strays */
    if (import->input.descriptor >= 0 || !tpa_list_folder(arena, folder, &entries, &ignored))
        return true;
    grouping g = {arena, tpa_pool_new(arena)};
    add_file(&g, tpa_format(arena, "%s%s", folder, slash ? slash + 1 : path));
    TPA_EACH (entry, entries)
        if (strcasestr(*entry + strlen(folder), ".csv"))
            add_file(&g, *entry);
    TPA_EACH (other, g.groups)
        if (completes(arena, g.groups.items, other))
            return tpa_import_fail(
                import, TPA_ERROR_OTHER,
                "%s seems to be of the same recording, but the names differ. Name the files "
                "PREFIX_kernel_trace.csv, PREFIX_memory_copy_trace.csv and so on, as rocprofv3 "
                "does; or if they are of two recordings, give each a folder",
                other->example);
    return true;
}
