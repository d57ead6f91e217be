#include "rocprof.h"

#include "tpa/base/sort.h"
#include "tpa/trace/profilers.h"

#include <limits.h>

/* gfx942 has the target version 90402. */
enum { TARGET_MAJOR = 10000, TARGET_MINOR = 100 };

tpa_rocprof tpa_rocprof_begin(tpa_import *import)
{
    tpa_recording_of(import)->profiler = TPA_ROCPROFV3;
    import->finish = tpa_number_backward_roots;
    return (tpa_rocprof){import, {import}, tpa_ranges_new(import), {import}};
}

bool tpa_rocprof_end(tpa_rocprof *file)
{
    tpa_finish_ranges(file->ranges);
    tpa_number_ranks(&file->processes);
    return tpa_recording_of(file->import)->event_count ||
           tpa_import_fail(file->import, TPA_ERROR_OTHER,
                           "this rocprofv3 output has no kernels, copies or calls; %s",
                           tpa_recording_advice(TPA_ROCPROFV3, TPA_WANTS_API_CALLS));
}

tpa_rocprof_process tpa_rocprof_begin_process(tpa_rocprof *file)
{
    tpa_arena *arena = tpa_arena_new();
    return (tpa_rocprof_process){file, arena, .texts = tpa_pool_new(arena), .gpu_by_agent.arena = arena};
}

static int small_count(int64_t count)
{
    return count > 0 && count <= INT_MAX ? (int)count : 0;
}

void tpa_rocprof_add_gpu(tpa_rocprof_process *process, int64_t agent, tpa_rocprof_gpu gpu)
{
    tpa_import *import = process->file->import;
    int target = small_count(gpu.target_version);
    tpa_fingerprint fingerprint = {
        tpa_pool_get(tpa_recording_of(import)->strings, tpa_import_string(import, gpu.name ? gpu.name : "")),
        target / TARGET_MAJOR,
        target % TARGET_MAJOR / TARGET_MINOR,
        small_count(gpu.compute_units),
        small_count(gpu.wave_size),
        gpu.memory_bytes};
    TPA_PUSH(process->arena, process->gpus, (tpa_device){gpu.index, -1, fingerprint});
    tpa_map_put(&process->gpu_by_agent, (uint64_t)agent, (uint32_t)process->gpus.count);
}

void tpa_rocprof_describe_gpu(tpa_arena *arena, const char *agent, tpa_rocprof_gpu *gpu)
{
    const char *name = tpa_json_string(arena, tpa_json_member(agent, "product_name"));
    const char *banks = tpa_json_member(agent, "mem_banks").at;
    tpa_slice bank;
    if (name && *name)
        gpu->name = name;
    gpu->index = tpa_json_integer(agent, "gpu_index", gpu->index);
    gpu->compute_units = tpa_json_integer(agent, "cu_count", 0);
    gpu->wave_size = tpa_json_integer(agent, "wave_front_size", 0);
    gpu->target_version = tpa_json_integer(agent, "gfx_target_version", 0);
    if (banks && *banks == '[' && tpa_json_next_item(&banks, &bank))
        gpu->memory_bytes = tpa_json_integer(bank.at, "size_in_bytes", 0);
}

bool tpa_rocprof_domain_of(const char *kind, tpa_rocprof_domain *domain)
{
    static const struct {
        const char *prefix;
        tpa_rocprof_domain domain;
    } kinds[] = {{"HIP_", TPA_HIP_CALL},
                 {"HSA_", TPA_HSA_CALL},
                 {"MARKER_CORE", TPA_ROCTX_RANGE},
                 {"RCCL_", TPA_ROCTX_RANGE}};
    for (size_t i = 0; i < TPA_COUNT(kinds); i++) {
        if (tpa_starts_with(kind, kinds[i].prefix)) {
            *domain = kinds[i].domain;
            return true;
        }
    }
    return false;
}

static int by_thread_and_nesting(const void *a, const void *b, const void *context)
{
    (void)context;
    const tpa_rocprof_call *x = a, *y = b;
    if (x->thread != y->thread)
        return TPA_ORDER(x->thread, y->thread);
    return x->start != y->start ? TPA_ORDER(x->start, y->start) : TPA_ORDER(y->end, x->end);
}

/* With HSA tracing on, GPU work carries the correlation of an HSA call inside the HIP call that launched it.
 * Such calls are left out. Returns a map from their correlations to the outer call's index plus one. */
static tpa_map add_calls(tpa_rocprof_process *process, int64_t rank)
{
    tpa_import *import = process->file->import;
    tpa_map outer_calls = {.arena = process->arena};
    const tpa_rocprof_call *open = NULL;
    TPA_SORT(process->calls, by_thread_and_nesting, NULL);
    for (size_t i = 0; i < process->calls.count && tpa_import_has_room(import); i++) {
        const tpa_rocprof_call *call = &process->calls.items[i];
        const char *text = tpa_pool_get(process->texts, call->text);
        uint32_t track = tpa_builder_thread(import->builder, rank, process->pid, call->thread);
        bool is_inside = open && open->thread == call->thread && call->end <= open->end;
        if (call->domain == TPA_ROCTX_RANGE) {
            /* A mark has no length. */
            if (call->end != call->start)
                tpa_add_range(process->file->ranges, track, call->start, call->end, text, NULL);
        } else if (call->domain == TPA_HSA_CALL && is_inside) {
            tpa_map_put(&outer_calls, call->correlation, (uint32_t)(open - process->calls.items) + 1);
        } else {
            open = is_inside ? open : call;
            tpa_span span = {call->start, call->end, tpa_import_string(import, text)};
            tpa_builder_add_call(import->builder, track,
                                 &(tpa_new_call){span, .correlation = call->correlation});
        }
    }
    return outer_calls;
}

/* A copy to the host belongs to the GPU that it reads. Without a list of agents, the agent is the device. */
static int64_t device_of(const tpa_rocprof_process *process, const tpa_rocprof_work *work)
{
    uint32_t gpu = tpa_map_get(&process->gpu_by_agent, (uint64_t)work->agent);
    if (!gpu)
        gpu = tpa_map_get(&process->gpu_by_agent, (uint64_t)work->source_agent);
    if (gpu)
        return process->gpus.items[gpu - 1].id;
    const char *name = tpa_pool_get(tpa_recording_of(process->file->import)->strings, work->event.span.name);
    return work->event.kind == TPA_COPY && tpa_ends_with(name, "DtoH") ? work->source_agent : work->agent;
}

static void add_work(tpa_rocprof_process *process, int64_t rank, const tpa_map *outer_calls)
{
    tpa_import *import = process->file->import;
    /* Many streams share a hardware queue. Older versions record only the queue. */
    bool has_streams = false;
    TPA_EACH (work, process->work)
        has_streams |= work->stream != 0;
    for (size_t i = 0; i < process->work.count && tpa_import_has_room(import); i++) {
        tpa_rocprof_work *work = &process->work.items[i];
        uint32_t outer = tpa_map_get(outer_calls, work->event.correlation);
        if (outer)
            work->event.correlation = process->calls.items[outer - 1].correlation;
        uint32_t track = tpa_builder_stream(import->builder, rank, device_of(process, work),
                                            has_streams ? work->stream : work->queue);
        tpa_builder_add_gpu_event(import->builder, track, &work->event);
    }
}

void tpa_rocprof_end_process(tpa_rocprof_process *process)
{
    tpa_rocprof *file = process->file;
    /* Processes of different machines or containers may share a pid, so a repeat counts as another host's. */
    int64_t rank = (int64_t)file->processes.all.count, host = 0;
    if (tpa_process_index(&file->processes, host, process->pid) != rank)
        tpa_process_index(&file->processes, rank, process->pid);
    tpa_recording *recording = tpa_recording_of(file->import);
    TPA_EACH (gpu, process->gpus)
        TPA_PUSH(recording->arena, recording->devices, (tpa_device){gpu->id, rank, gpu->fingerprint});
    tpa_map outer_calls = add_calls(process, rank);
    add_work(process, rank, &outer_calls);
    tpa_arena_free(process->arena);
}
