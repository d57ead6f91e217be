"""Hangs, from Flight Recorder dumps and from traces; and stragglers under gloo."""
import gzip
import json
import random
import tarfile

from builder import GEMM, Trace
from dumps import Rank
from support import EXAMPLE, ROOT, TestCase

RECORDED = ROOT / "tests" / "samples" / "gloo_hangs.tar.gz"
WORLD = {"0": range(4)}
PAIRS = WORLD | {"1": [0, 1], "2": [2, 3]}


def kinds(doc):
    return [row["kind"] for row in doc.rows("findings")]


class HangCase(TestCase):
    def assertBlames(self, doc, causes):
        self.assertEqual({row["rank"]: row["cause"] for row in doc.rows("hang") if row["cause"]}, causes)
        self.assertEqual("hang" in kinds(doc), bool(causes))


class RecordedUnderGloo(HangCase):
    """Four real ranks. A step is a broadcast, an all-reduce and an all-gather; the fourth has the fault."""

    def sample(self, name):
        with tarfile.open(RECORDED) as archive:
            for member in archive:
                if member.isfile() and member.name.startswith(f"{name}/"):
                    self.write(member.name, archive.extractfile(member).read())
        return self.folder / name

    def test_healthy_runs(self):
        for name, count in (("hangs/healthy", 15), ("hangs/healthy-subgroup", 25), ("hangs-json/healthy", 15),
                            ("hangs/healthy-mixed-ops", 7)):
            with self.subTest(name):
                doc = self.analyze(self.sample(name))
                self.assertBlames(doc, {})
                self.assertEqual((doc.total("dumped_groups", "count"), doc["warnings"]), (count, []))
                self.assertIn("No hang", doc["headlines"][0])

    def test_each_fault_of_rank_2(self):
        for name, cause in (("hangs/skip", "never_arrived"), ("hangs/skip-after-timeout", "never_arrived"),
                            ("hangs/type", "other_collective"), ("hangs/size", "other_size"),
                            ("hangs/size-no-dump", "no_dump"), ("hangs-json/skip", "never_arrived"),
                            ("hangs-json/type", "other_collective"), ("hangs-json/size", "other_size")):
            with self.subTest(name):
                doc = self.analyze(self.sample(name))
                self.assertBlames(doc, {2: cause})
                self.assertCells(doc.row("hang", rank=2), group="0", sequence=11,
                                 state="absent" if cause == "no_dump" else "culprit")
                self.assertEqual([row["rank"] for row in doc.rows("hang", state="waiting")], [0, 1, 3])

    def test_victims_are_not_blamed(self):
        for name in "hangs-json/subgroup", "hangs/subgroup":
            doc = self.analyze(self.sample(name))
            self.assertBlames(doc, {3: "never_arrived"})
            self.assertCells(doc.row("hang", rank=2), group="2", sequence=4, waits_for="3")
            self.assertCells(doc.row("hang", rank=0), group="0", sequence=10, waits_for="2-3")
        self.assertEqual(doc["headlines"], ["Hang: Rank 3 never arrived at all_reduce 4 of group 2 (tp)."])
        self.assertEqual(doc.row("findings")["place"], "/opt/job/train.py:34 work")
        self.assertIn("train.py:43 <module>", self.text(self.folder / name))

    def test_a_victim_of_a_rank_whose_dump_is_lost(self):
        folder = self.sample("hangs/subgroup")
        whole = (folder / "rank_3").read_bytes()
        for rest in b"", whole[:5], whole[:len(whole) // 2]:
            (folder / "rank_3").write_bytes(rest)
            doc = self.analyze(folder)
            self.assertBlames(doc, {3: "no_dump"})
            self.assertIn("unreadable_dump", doc.warning_codes)
        (folder / "rank_3").unlink()
        self.assertEqual(self.analyze(folder).rows("hang", state="culprit"), [])

    def test_a_victim_whose_dump_is_lost_does_not_hide_the_culprit(self):
        for name in "skip", "skip-after-timeout", "size", "type":
            with self.subTest(name):
                folder = self.sample(f"hangs/{name}")
                (folder / "rank_1").unlink()
                doc = self.analyze(folder)
                self.assertEqual([row["rank"] for row in doc.rows("hang", state="culprit")], [2])
                self.assertIn("Hang: Rank 2 ", doc["headlines"][0])

    def test_one_dump_blames_nobody(self):
        doc = self.analyze(self.sample("hangs/skip") / "rank_0")
        self.assertEqual([row["state"] for row in doc.rows("hang")], ["waiting"])

    def test_an_archive(self):
        self.assertBlames(self.analyze(RECORDED / "hangs" / "size"), {2: "other_size"})

    def test_every_format_and_saved_reports(self):
        folder = self.sample("hangs/size")
        outputs = [self.folder / f"out.{ending}" for ending in "json xlsx html md txt sqlite".split()]
        self.tpa(folder, *(word for path in outputs for word in ("-o", path)), "-o", f"{self.folder}/csv/")
        for path in outputs[3:] + [self.folder / "csv" / "hang.csv"]:
            self.assertIn(b"other_size", path.read_bytes())
        for path in outputs[:2]:
            self.assertEqual(self.analyze(path).tables, self.analyze(folder).tables)
        self.assertIn("culprit", self.text("query", folder, "SELECT state FROM hang WHERE rank = 2"))

    def test_a_report_in_the_folder_is_not_read(self):
        folder = self.sample("hangs/size")
        self.tpa(folder, "-o", folder / "report.json")
        self.assertEqual(self.analyze(folder).summary["dump_count"], 4)

    def test_a_dump_is_never_overwritten(self):
        folder = self.sample("hangs-json/skip")
        before = (folder / "rank_0.json").read_bytes()
        self.assertRefused([EXAMPLE, "-o", folder / "rank_0.json"], "Recorder dump", "not be overwritten")
        self.assertRefused([folder, "-o", folder / "rank_0.json", "--force"], "is an input")
        self.assertEqual((folder / "rank_0.json").read_bytes(), before)

    def test_beside_a_trace(self):
        folder = self.sample("hangs/skip")
        (folder / "trace.json.gz").write_bytes(EXAMPLE.read_bytes())
        doc, alone = self.analyze(folder), self.analyze(EXAMPLE)
        self.assertEqual(kinds(doc), ["hang", *kinds(alone)])
        self.assertEqual(doc.summary["gpu_time_us"], alone.summary["gpu_time_us"])
        self.tpa("project", folder, "--fix", "all")

    def test_commands_that_need_events(self):
        self.assertRefused(["inspect", self.sample("hangs/skip") / "rank_0", "gemm"], "Flight Recorder dump")
        self.assertRefused(["diff", *[self.folder / "hangs/skip"] * 2], "cannot be compared")
        self.assertRefused([self.folder / "hangs/skip", "--step", 3], "--step needs a trace")


class UnderNccl(HangCase):
    def ranks(self, groups=WORLD, steps=3):
        ranks = [Rank(rank, groups) for rank in groups["0"]]
        for rank in ranks:
            for group in list(rank.groups) * steps:
                rank.call(group=group)
        return ranks

    def diagnose(self, ranks, **options):
        self.saved_count += 1
        for number, rank in enumerate(ranks):
            if rank:
                self.write(f"{self.saved_count}/_dump_{number}", rank.encode(**options))
        return self.analyze(self.folder / str(self.saved_count))

    def test_the_majority_is_right_even_against_rank_0(self):
        for change, cause in (({"name": "broadcast"}, "other_collective"), ({"elements": 5}, "other_size"),
                              ({"dtype": "Half"}, "other_type")):
            ranks = self.ranks()
            for rank in ranks:
                rank.wait(**(change if rank is ranks[0] else {}), line=20).wait(line=21)
            doc = self.diagnose(ranks)
            self.assertBlames(doc, {0: cause})
            self.assertCells(doc.row("hang", rank=0), sequence=4, source="/job/train.py:20 step",
                             expected="all_reduce of 1024 elements (Float)")

    def test_without_a_majority_both_are_named(self):
        ranks = self.ranks({"0": range(2)})
        self.assertBlames(self.diagnose([ranks[0].wait(), ranks[1].wait(elements=5)]),
                          {0: "other_size", 1: "other_size"})

    def test_sizes_of_all_to_all_may_differ(self):
        ranks = self.ranks()
        for number, rank in enumerate(ranks[:3]):
            rank.wait("all_to_all", elements=number)
        self.assertBlames(self.diagnose(ranks), {3: "never_arrived"})

    def test_a_wait_through_a_receive(self):
        ranks = self.ranks(PAIRS)
        ranks[0].wait()
        ranks[1].wait()
        ranks[2].wait("recv 0<-1", group="2").wait()
        for only_active in False, True:
            doc = self.diagnose(ranks, only_active=only_active)
            self.assertBlames(doc, {3: "never_arrived"})
            self.assertEqual(doc.row("hang", rank=2)["waits_for"], "3")

    def test_a_batch_has_the_state_of_its_last_entry(self):
        ranks = self.ranks()
        for rank in ranks:
            rank.wait("send 0->1").call("coalesced")
        self.assertBlames(self.diagnose(ranks), {})

    def test_a_failed_gpu(self):
        ranks = self.ranks(PAIRS)
        for number, rank in enumerate(ranks):
            rank.call(group="12"[number // 2], state="scheduled" if number == 3 else "completed")
            rank.call().wait() if number != 3 else rank.wait().wait()
        for only_active in False, True:
            self.assertBlames(self.diagnose(ranks, only_active=only_active), {3: "stuck"})

    def test_a_gpu_that_never_starts(self):
        ranks = self.ranks()
        for rank in ranks:
            rank.call(state="scheduled" if rank is ranks[1] else "started")
        self.assertBlames(self.diagnose(ranks), {1: "stuck"})

    def test_groups_in_another_order(self):
        ranks = self.ranks(WORLD | {"1": range(4)})
        for rank in ranks:
            for group in "10" if rank is ranks[2] else "01":
                rank.wait(group=group)
        self.assertBlames(self.diagnose(ranks), {2: "other_order"})

    def test_all_have_arrived(self):
        doc = self.diagnose([rank.wait() for rank in self.ranks()])
        self.assertEqual({row["state"] for row in doc.rows("hang")}, {"waiting"})
        self.assertIn("All ranks are in all_reduce 4", doc.row("findings", kind="hang")["title"])

    def test_a_missing_dump_of_a_healthy_run_is_only_a_warning(self):
        doc = self.diagnose(self.ranks()[:3])
        self.assertBlames(doc, {})
        self.assertEqual(doc.warning_codes, ["missing_rank"])

    def test_overwritten_entries_are_not_missing(self):
        ranks = self.ranks(PAIRS)
        for rank in ranks[:2] * 20:
            rank.call(group="1")
        self.assertBlames(self.diagnose(ranks, capacity=8), {})

    def test_names_and_compression(self):
        ranks = self.ranks()
        self.write("run/job7.host_0.json", "\ufeff" + json.dumps(ranks[0].wait().document(), indent=1))
        self.write("run/1.pickle", ranks[1].wait().encode())
        self.write("run/RANK2_at_17.gz", gzip.compress(ranks[2].encode()))
        self.write("run/comm_lib_trace_rank_3", ranks[3].wait().encode())
        self.write("run/train.log", "...")
        self.assertBlames(self.analyze(self.folder / "run"), {2: "never_arrived"})

    def test_any_stalled_rank_of_a_grid_is_found(self):
        """Ranks run one program until the stalled one stops them; each then enqueues a little further."""
        for seed in range(12):
            chance = random.Random(seed)
            groups = {"0": range(12)} | {f"t{i}": range(4 * i, 4 * i + 4) for i in range(3)} | {
                f"d{i}": range(i, 12, 4) for i in range(4)}
            program = [chance.choice("0ttdd") for _ in range(30)] + ["0"] * 6
            culprit, stall = chance.randrange(12), chance.randrange(5, 25)
            ranks, blocked = [Rank(rank, groups) for rank in range(12)], {}
            for at, letter in enumerate(program):
                if at == stall:
                    blocked[culprit] = -len(program)
                for name, members in groups.items():
                    if name[0] != letter:
                        continue
                    is_held = any(member in blocked for member in members)
                    for member in members:
                        if not is_held:
                            ranks[member].call(group=name)
                        elif at < blocked.setdefault(member, at) + 3:
                            ranks[member].wait(group=name)
            with self.subTest(seed):
                self.assertBlames(self.diagnose(ranks, only_active=seed % 2, capacity=chance.choice([9, 99])),
                                  {culprit: "never_arrived"})


class InTraces(HangCase):
    def run_of(self, make, count=4):
        self.saved_count += 1
        for rank in range(count):
            self.write(f"{self.saved_count}/rank{rank}.json", make(rank))
        return self.folder / str(self.saved_count)

    @staticmethod
    def nccl(rank, missed_in=3, wait=5_000_000, marks_steps=True, **options):
        trace = Trace(rank=rank, world_size=4)
        for step in range(4):
            with trace.step(step) if marks_steps else trace.annotation("work"):
                for _ in range(40):
                    trace.run_op("aten::mm", GEMM, 2)
                if step == missed_in and rank == 2:
                    trace.spend(wait)
                else:
                    trace.collective("AllReduce", 1024, 50 + wait * (step == missed_in), **options)
                trace.sync_device()
        return trace

    @staticmethod
    def gloo(rank, late=None, missing=None):
        trace = Trace(rank=rank, world_size=4)
        for step in range(5):
            with trace.step(step):
                with trace.op("aten::mm"):
                    trace.spend(9000 if rank == late else 1000 + 10 * ((rank + step) % 4))
                wait = 0 if rank == late else 8000 if late is not None else 30 - 10 * ((rank + step) % 4)
                if step == 4 and missing is not None:
                    wait += 3_000_000
                if step < 4 or rank != missing:
                    trace.add("user_annotation", "gloo:all_reduce", trace.now, 100 + wait, tid=77)
                trace.spend(110 + wait)
        return trace

    def test_a_missed_collective_is_the_only_finding(self):
        self.assertIn("launch_bound", kinds(self.analyze(self.run_of(lambda rank: self.nccl(rank, None)))))
        for options in {}, {"missed_in": 1}, {"wait": 0}, {"with_args": False}, {"marks_steps": False}:
            with self.subTest(options):
                doc = self.analyze(self.run_of(lambda rank: self.nccl(rank, **options)))
                self.assertBlames(doc, {2: "never_arrived"})
                self.assertEqual(kinds(doc), ["hang"])

    def test_saved_ranks_give_the_same(self):
        for make in self.nccl, lambda rank: self.gloo(rank, missing=2), lambda rank: self.gloo(rank, late=1):
            folder = self.run_of(make)
            saved = [self.folder / f"saved{self.saved_count}-{rank}.json" for rank in range(4)]
            for rank, path in enumerate(saved):
                self.tpa(folder / f"rank{rank}.json", "-o", path)
            self.assertEqual(self.analyze(*saved).tables["findings"], self.analyze(folder).tables["findings"])

    def test_a_lost_kernel_is_no_hang(self):
        def make(rank):
            trace = self.nccl(rank, None)
            if rank == 2:
                trace.events.remove([event for event in trace.find("kernel") if "nccl" in event["name"]][2])
            return trace
        self.assertBlames(self.analyze(self.run_of(make)), {})

    def test_a_lost_kernel_of_a_large_last_collective_is_no_hang(self):
        def make(rank):
            trace = self.nccl(rank, None, marks_steps=False)
            kernel = trace.collective("AllGather", 1 << 30, 80_000)
            if rank == 2:
                trace.events.remove(kernel)
            return trace
        self.assertBlames(self.analyze(self.run_of(make)), {})

    def test_under_gloo(self):
        doc = self.analyze(self.run_of(lambda rank: self.gloo(rank, missing=1)))
        self.assertBlames(doc, {1: "never_arrived"})
        self.assertEqual(doc.row("hang", rank=1)["step"], 4)

    def test_a_straggler_under_gloo(self):
        self.assertEqual(kinds(self.analyze(self.run_of(self.gloo))), [])
        doc = self.analyze(self.run_of(lambda rank: self.gloo(rank, late=3)))
        self.assertIn("Rank 3", doc.row("findings", kind="straggler")["title"])
        self.assertCells(doc.row("stragglers"), rank=3, excess_us=8000, steps=5)
        self.assertCells(doc.row("ranks", rank=3), wait_us=0, last_count=5)
