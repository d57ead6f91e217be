/* Finding the few captures that a graph could come from, among the thousands that a server may make. */
#include "tpa/graphs/capture.h"

/* Groups to try by their kernels' names, and again by size. A model has a handful of distinct graphs for
 * each batch size that changes its kernels. */
enum { MOST_CANDIDATES = 32 };

typedef struct {
    int64_t launch_count;
    const tpa_segment_group *group;
} sized_group;

struct tpa_capture_index {
    const tpa_linked *linked;
    tpa_capture_list segments;
    TPA_VEC(tpa_segment_group) groups;
    tpa_map by_names;             /* from the sum of a group's kernels' hashes to its index plus one */
    TPA_VEC(sized_group) by_size; /* all but the eager ones */
    tpa_segment_groups eager;
};

/* Hashes all that an alignment reads: the kernels' names, or without them the ops. */
static uint64_t hash_launches(const tpa_capture *segment)
{
    bool has_names = tpa_has_kernel_names(segment);
    uint64_t hash = 0;
    uint32_t last_op = 0;
    TPA_EACH (launch, segment->launches) {
        uint32_t op = has_names ? 0 : tpa_place_of_call(segment->source, launch->call).op;
        uint64_t facts[] = {hash, launch->kind, (uintptr_t)launch->kernel,
                            segment->source->ops.items[op].name, op == last_op};
        hash = tpa_hash(facts, sizeof facts);
        last_op = op;
    }
    return hash;
}

static uint64_t hash_name(tpa_kind kind, const char *name)
{
    if (kind != TPA_KERNEL || !name || tpa_is_runtime_kernel(name))
        return 0;
    return tpa_hash(name, strlen(name));
}

static int by_batch(const void *a, const void *b, const void *context)
{
    (void)context;
    return TPA_ORDER((*(const tpa_capture *const *)a)->batch, (*(const tpa_capture *const *)b)->batch);
}

static void gather_groups(tpa_arena *arena, tpa_capture_index *index)
{
    tpa_pool *keys = tpa_pool_new(arena);
    TPA_EACH (segment, index->segments) {
        uint64_t key[] = {segment->source_number, segment->launches.count, hash_launches(segment)};
        uint32_t group = TPA_GROUP(keys, key);
        if (group >= index->groups.count)
            TPA_PUSH(arena, index->groups, (tpa_segment_group){0});
        TPA_PUSH(arena, index->groups.items[group].segments, segment);
    }
}

static void index_group(tpa_arena *arena, tpa_capture_index *index, uint32_t number)
{
    tpa_segment_group *group = &index->groups.items[number];
    TPA_SORT(group->segments, by_batch, NULL);
    const tpa_capture *segment = group->segments.items[0];
    if (tpa_is_eager(segment)) {
        TPA_PUSH(arena, index->eager, group);
        return;
    }
    TPA_PUSH(arena, index->by_size, (sized_group){(int64_t)segment->launches.count, group});
    uint64_t names = 0;
    TPA_EACH (launch, segment->launches)
        names += hash_name(launch->kind, launch->kernel);
    group->next_namesake = tpa_map_get(&index->by_names, names);
    tpa_map_put(&index->by_names, names, number + 1);
}

tpa_capture_index *tpa_index_captures(tpa_arena *arena, const tpa_linked *linked)
{
    tpa_capture_index *index = TPA_NEW(arena, tpa_capture_index, 1);
    *index = (tpa_capture_index){.linked = linked, .by_names.arena = arena};
    tpa_add_segments(arena, &index->segments, linked, 0, false);
    if (linked->options->captures)
        TPA_EACH (segment, linked->options->captures->segments)
            TPA_PUSH(arena, index->segments, *segment);
    if (!index->segments.count)
        return NULL;
    gather_groups(arena, index);
    for (uint32_t i = 0; i < index->groups.count; i++)
        index_group(arena, index, i);
    TPA_SORT(index->by_size, tpa_by_leading_integer, NULL);
    return index;
}

static void add_once(tpa_arena *arena, tpa_segment_groups *list, const tpa_segment_group *group)
{
    TPA_EACH (listed, *list)
        if (*listed == group)
            return;
    TPA_PUSH(arena, *list, group);
}

tpa_segment_groups tpa_likely_captures(tpa_arena *arena, const tpa_capture_index *index,
                                       tpa_sequence sequence)
{
    tpa_segment_groups likely = {0};
    uint64_t names = 0;
    for (size_t at = 0; at < sequence.count; at++)
        names +=
            hash_name(sequence.kernels[at]->kind, tpa_text_of(index->linked, sequence.kernels[at]->name));
    for (uint32_t next = tpa_map_get(&index->by_names, names); next && likely.count < MOST_CANDIDATES;
         next = TPA_LAST(likely)->next_namesake)
        TPA_PUSH(arena, likely, &index->groups.items[next - 1]);

    /* A capture more often has a launch to spare than lacks one. */
    size_t as_long = TPA_FIRST_ABOVE(index->by_size, (int64_t)sequence.count - 1);
    size_t first = (size_t)tpa_max((int64_t)as_long - MOST_CANDIDATES / 2, 0);
    for (size_t i = first; i < as_long + MOST_CANDIDATES && i < index->by_size.count; i++)
        add_once(arena, &likely, index->by_size.items[i].group);
    TPA_EACH (group, index->eager)
        TPA_PUSH(arena, likely, *group);
    return likely;
}
