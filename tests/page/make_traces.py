"""Writes the traces that the browser tests need beside the examples. Usage: make_traces.py FOLDER [huge]"""
import random
import sys
from contextlib import ExitStack
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "e2e"))
from builder import Trace, end, tensor  # noqa: E402
from dumps import Snapshot  # noqa: E402
from parallel_run import Run  # noqa: E402

RANKS, LATE_RANK = 4, 2


def meet(traces, name, elements, transfer):
    """A collective, which ends at the same time on all ranks."""
    kernels = [trace.collective(name, elements, transfer) for trace in traces]
    finish = max(map(end, kernels))
    for trace, kernel in zip(traces, kernels):
        kernel["dur"] = round(finish - kernel["ts"], 3)
        trace.stream_ends[kernel["tid"]] = finish


def ranks_with_a_late_one():
    """Rank 2 computes for longer, so the others wait for it in every all-reduce."""
    traces = [Trace(rank=rank, world_size=RANKS) for rank in range(RANKS)]
    for step in range(6):
        markers = [trace.add("user_annotation", f"ProfilerStep#{step}", trace.now, 0) for trace in traces]
        for rank, trace in enumerate(traces):
            trace.run_op("aten::mm", "gemm_kernel", 4000 if rank == LATE_RANK else 1000)
        for name, elements, transfer in ("AllReduce", 1 << 10, 20), ("AllGather", 1 << 24, 400):
            meet(traces, name, elements, transfer)
        for trace, marker in zip(traces, markers):
            trace.sync_device()
            marker["dur"] = round(trace.now - marker["ts"], 3)
    return traces


def deep_model(variant):
    """Layers five modules deep, whose kernels have long names that differ by `variant`."""
    trace, total, square = Trace(), 5_000_000, tensor(4096, 4096)
    gemm = (f"sm90_xmma_gemm_bf16bf16_bf16f32_f32_tn_n_tilesize{variant}x128x64_warpgroupsize1x1x1_"
            "execute_segment_k_off_kernel__5x_cublas")
    for step in range(3):
        with trace.step(step), trace.module("DetectionModel_0"), trace.module("Backbone_0"):
            with trace.module("VisionTransformer_0"), trace.module("VisionEncoder_0"):
                for layer in range(3):
                    with trace.module(f"VisionEncoderLayerWithALongName_{layer}"):
                        with trace.module(f"Linear_{layer}"), trace.op("aten::mm", square, square):
                            trace.memory(1_000_000, total + 1_000_000, 64)
                            trace.launch(gemm, 400 + variant)
                        trace.memory(-1_000_000, total, 64)
            # The same rates as the layers' GEMM, so that its small point lies on top of that large one.
            trace.run_op("aten::bmm", "small_gemm", 400 + variant, *[tensor(1, 4096, 4096)] * 2)
            trace.run_op("aten::add", "=add_kernel, \"quoted\" | piped", 90,
                         *[tensor(4096, 4096, dtype="float")] * 2)
            trace.sync_device()
    return trace


def decode():
    """Serving steps of a dense transformer, each one graph replay."""
    layer = [("rms_norm_kernel", 3), ("nvjet_tst_qkv_gemm", 20), ("rotary_embedding_kernel", 3),
             ("flash_fwd_splitkv_kernel", 15), ("nvjet_tst_o_gemm", 12), ("rms_norm_kernel", 3),
             ("nvjet_tst_gate_up_gemm", 60), ("act_and_mul_kernel", 4), ("nvjet_tst_down_gemm", 30)]
    trace = Trace()
    for _ in range(8):
        with trace.annotation("execute_context_0(0)_generation_4(4)"):
            trace.replay(layer * 6 + layer[:1])
            with trace.module("LogitsProcessor_0"):
                trace.run_op("aten::mm", "nvjet_tst_head_gemm", 200, tensor(4, 4096), tensor(4096, 128256))
            with trace.module("Sampler_0"):
                trace.run_op("aten::argmax", "reduce_kernel_argmax", 10)
        trace.sync_device()
        trace.spend(300)
    return trace


def stage(marker, delay):
    """One of the files of a server that was profiled stage by stage."""
    trace = Trace()
    trace.spend(delay)
    for _ in range(2):
        with trace.annotation(marker):
            trace.run_op("aten::mm", "gemm_kernel", 1000)
            trace.sync_device()
    return trace


def loading():
    """Training steps whose batches come between other Python work, deep in a stack of frames."""
    trace = Trace()
    for step in range(16):
        with trace.step(step), ExitStack() as frames:
            for depth in range(30):
                frames.enter_context(trace.frame(f"/srv/project/train.py({depth + 1}): outer_{depth}"))
            trace.spend(300)
            with trace.annotation("enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"):
                trace.spend(400)
            with trace.frame("/srv/project/data/augment.py(41): shuffle_tiles"):
                trace.spend(3000)
            for _ in range(3):
                trace.run_op("aten::mm", "gemm_kernel", 300)
            trace.sync_device()
    return trace


def late_starter():
    """Rank 1 begins its recording late, and then keeps up."""
    traces = [Trace(rank=rank, world_size=3) for rank in range(3)]
    traces[1].spend(9000)
    for _ in range(2):
        for trace in traces:
            trace.run_op("aten::mm", "gemm_kernel", 1000)
        meet(traces, "AllReduce", 1 << 10, 20)
    return traces


def long_serving(steps, kernels):
    """Too many events for the share of one among sixteen ranks."""
    rng, trace = random.Random(0), Trace(rank=0, world_size=16)
    for step in range(steps):
        with trace.step(step):
            trace.replay([(f"kernel_{n % 7}", round(rng.uniform(2, 90), 3)) for n in range(kernels)])
            trace.sync_device()
    return trace


def barely_ahead():
    """Each kernel is launched just after the one before has ended: the path is the host's, the GPU busy."""
    trace = Trace()
    for number in range(40):
        trace.launch(f"kernel_{number}", 96)
        trace.spend(95)
    return trace


def copying(time):
    trace = Trace()
    for step in range(4):
        with trace.step(step):
            for _ in range(time // 500):
                trace.run_op("aten::add", "add_kernel", 200)
            with trace.op("aten::copy_"):
                trace.copy("HtoD (Pageable -> Device)", 1 << 20, time)
            trace.sync_device()
    return trace


def main(folder):
    loading().save(folder / "loading.json")
    copying(500).save(folder / "copying.json")
    copying(1500).save(folder / "copying_slowly.json")
    barely_ahead().save(folder / "barely_ahead.json")
    (folder / "pipeline").mkdir()
    pipeline = Run(stages=2, replicas=2, tensor=1, microbatches=2)
    for rank, timings in enumerate(pipeline.simulate()):
        pipeline.trace(rank, timings).save(folder / "pipeline" / f"rank{rank}.json")
    (folder / "late").mkdir()
    for rank, trace in enumerate(late_starter()):
        trace.save(folder / "late" / f"rank{rank}.json")
    (folder / "ranks").mkdir()
    for rank, trace in enumerate(ranks_with_a_late_one()):
        trace.save(folder / "ranks" / f"rank{rank}.json")
    deep_model(128).save(folder / "deep.json")
    deep_model(256).save(folder / "deep_retuned.json")
    (folder / "stages").mkdir()
    stage("step[EXTEND bs=1 toks=64]", 0).save(folder / "stages" / "1-TP-0-EXTEND.trace.json")
    stage("step[DECODE bs=1]", 50_000).save(folder / "stages" / "1-TP-0-DECODE.trace.json")
    decode().save(folder / "decode.json")
    snapshot = Snapshot()
    snapshot.allocate(2_000_000, 5)
    snapshot.free(snapshot.allocate(6_000_000, 12))
    (folder / "snapshot.pickle").write_bytes(snapshot.encode())


def write_huge(folder):
    (folder / "huge").mkdir()
    long_serving(40, 4000).save(folder / "huge" / "rank0.json")
    for rank in range(1, 16):
        trace = Trace(rank=rank, world_size=16)
        trace.launch("kernel_0", 5)
        trace.save(folder / "huge" / f"rank{rank}.json")


if __name__ == "__main__":
    (main if len(sys.argv) == 2 else write_huge)(Path(sys.argv[1]))
