"""Flight Recorder dumps and memory snapshots, as PyTorch writes them."""
import itertools
import pickle
from collections import Counter

TORCH = "/env/lib/python3.12/site-packages/torch"


def frame(filename, line, name):
    return {"name": name, "filename": filename, "line": line}


class Rank:
    """One rank's Flight Recorder under NCCL. `groups` has the members of each group by its name."""

    def __init__(self, rank, groups):
        self.groups = {name: list(members) for name, members in groups.items() if rank in members}
        self.entries, self.sequences, self.transfers = [], Counter(), Counter()

    def call(self, name="all_reduce", group="0", elements=1024, dtype="Float", state="completed", line=10):
        is_p2p = name.startswith(("send", "recv"))
        if name != "coalesced":
            (self.transfers if is_p2p else self.sequences)[group] += 1
        self.entries.append({
            "frames": [frame(f"{TORCH}/distributed/distributed_c10d.py", 3906, name),
                       frame(f"{TORCH}/distributed/c10d_logger.py", 83, "wrapper"),
                       frame("/job/train.py", line, "step"), frame("/job/train.py", 90, "<module>")],
            "record_id": len(self.entries), "pg_id": list(self.groups).index(group),
            "process_group": (group, self.describe(group)), "thread_name": "python",
            "thread_id": "139871481763648", "collective_seq_id": self.sequences[group],
            "p2p_seq_id": self.transfers[group], "op_id": len(self.entries), "profiling_name": f"nccl:{name}",
            "time_created_ns": 1798864906343137654 + len(self.entries), "input_sizes": [[elements]],
            "input_dtypes": [dtype], "output_sizes": [[elements]], "output_dtypes": [dtype], "state": state,
            "time_discovered_started_ns": None, "time_discovered_completed_ns": None,
            "retired": state == "completed", "timeout_ms": 600000, "is_p2p": is_p2p})
        return self

    def wait(self, *args, **options):
        return self.call(*args, state="scheduled", **options)

    @staticmethod
    def describe(group):
        return "default_pg" if group == "0" else "tp"

    def document(self, only_active=False, capacity=2000):
        status = {}
        for number, group in enumerate(self.groups):
            own = [entry for entry in self.entries if entry["process_group"][0] == group]
            status[str(number)] = {"last_enqueued_collective": len(own) or -1, "last_started_collective": -1,
                                   "last_completed_collective": sum(e["retired"] for e in own) or -1}
        return {"version": "2.10",
                "pg_config": {name: {"name": name, "desc": self.describe(name), "ranks": str(members)}
                              for name, members in self.groups.items()},
                "pg_status": status,
                "entries": [e for e in self.entries[-capacity:] if not (only_active and e["retired"])]}

    def encode(self, **options):
        return pickle.dumps(self.document(**options), protocol=2)


class Snapshot:
    """An allocator whose every block has a segment of its own, unless `spare` bytes are left beside it."""

    def __init__(self, is_expandable=False):
        self.segments, self.events, self.is_expandable = {}, [], is_expandable
        self.addresses = itertools.count(0x7F0000000000, 1 << 36)

    def event(self, action, size, frames=(), **fields):
        self.events.append({"action": action, "size": size, "stream": 0, "frames": list(frames),
                            "time_us": 1771287573000000 + 1000 * len(self.events)} | fields)

    @staticmethod
    def stack(line, op="empty"):
        return [frame("??", 0, "at::_ops::empty_memory_format::call(c10::ArrayRef<c10::SymInt>)"),
                frame("??", 0, f"at::_ops::{op}::call(at::Tensor const&)"),
                frame(f"{TORCH}/nn/modules/linear.py", 125, "forward"),
                frame("/job/model.py", line, "forward"), frame("/job/train.py", 90, "<module>")]

    def allocate(self, size, line, op="empty", spare=0):
        address = next(self.addresses)
        blocks = [{"address": address, "size": size, "requested_size": size, "state": "active_allocated",
                   "frames": self.stack(line, op)}]
        if spare:
            blocks.append({"address": address + size, "size": spare, "requested_size": 7, "state": "inactive",
                           "frames": []})
        self.segments[address] = {"device": 0, "address": address, "total_size": size + spare, "stream": 0,
                                  "segment_type": "large", "is_expandable": self.is_expandable,
                                  "segment_pool_id": (0, 0), "blocks": blocks}
        self.event("segment_alloc", size + spare, addr=address)
        self.event("alloc", size, blocks[0]["frames"], addr=address)
        return address

    def free(self, address):
        block = self.segments[address]["blocks"][0]
        block |= {"state": "inactive", "frames": []}
        self.event("free_requested", block["size"], addr=address)
        self.event("free_completed", block["size"], addr=address)

    def fail(self, size, device_free, line):
        self.event("oom", size, self.stack(line, "matmul"), device_free=device_free)

    def document(self):
        return {"segments": list(self.segments.values()), "device_traces": [self.events, []]}

    def encode(self, protocol=4):
        return pickle.dumps(self.document(), protocol=protocol)
