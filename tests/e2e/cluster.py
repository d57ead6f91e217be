"""Traces of the ranks of a data-parallel run."""
from builder import CUDA, GEMM, Trace

COMPUTE, LATENCY, ELEMENTS = 1000, 200, 5_000_000


def rank_trace(rank, world_size, steps=4, straggler=None, delay=0, clock_lead=0, vendor=CUDA, with_args=True):
    """Each step computes and all-reduces. The straggler first loads data for `delay`; the others wait."""
    trace = Trace(vendor, rank, world_size, device=rank % 8)
    trace.header["host_name"] = f"node{rank}" if clock_lead else "node"
    trace.spend(clock_lead)
    for number in range(steps):
        with trace.step(number), trace.module("Net_0"):
            with trace.annotation("load_batch"):
                trace.spend(delay if rank == straggler else 0)
            trace.run_op("aten::mm", GEMM, COMPUTE)
            trace.collective("AllReduce", ELEMENTS, LATENCY + (0 if rank == straggler else delay),
                             with_args=with_args)
            trace.sync_device()
    return trace


def write_run(case, world_size, folder="run", clock_leads=None, **options):
    """Returns the files, in the order of the ranks."""
    return [case.write(f"{folder}/host_{9000 - rank}.pt.trace.json.gz",
                       rank_trace(rank, world_size, clock_lead=(clock_leads or {}).get(rank, 0), **options))
            for rank in range(world_size)]
