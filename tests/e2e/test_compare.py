"""tpa compare: sweeps, histories and their gate."""
import json
import random
import zipfile

from builder import ATTENTION, GEMM, START, Trace
from loops import cut_off
from support import TestCase

ALL_REDUCE = "void vllm::cross_device_reduce_1stage<__nv_bfloat16>()"


def serving(gemm=3000, attention=1000, batch=4, steps=5, pause=0, prefill=0, tp=1, start=START, pid=None):
    trace = Trace(rank=0 if tp > 1 else None, world_size=tp, start=start)
    trace.pid = trace.tid = pid or trace.pid
    kinds = [(f"0(0)_generation_{batch}({batch})", gemm)] * steps
    for name, time in kinds + [("1(512)_generation_0(0)", prefill)] * (3 if prefill else 0):
        trace.spend(pause)
        with trace.annotation(f"execute_context_{name}"):
            trace.run_op("aten::mm", GEMM, time)
            trace.run_op("aten::sdpa", ATTENTION, attention)
            if tp > 1:
                trace.run_op("vllm::all_reduce", ALL_REDUCE, 100)
            trace.sync_device()
    return trace


class CompareCase(TestCase):
    def nights(self, *runs):
        """Each is a trace, or the GEMM's time."""
        traces = [run if isinstance(run, (Trace, bytes)) else serving(gemm=run) for run in runs]
        return [self.write(f"night{number}.json", trace) for number, trace in enumerate(traces)]

    def changes(self, *runs):
        return self.report("compare", *self.nights(*runs)).rows("changes")

    def assertVerdict(self, verdict, *runs, reason=""):
        status = ["pass", "fail", "incomparable"].index(verdict)
        summary = self.report("compare", *self.nights(*runs), "--fail-above", 5, status=status).summary
        self.assertEqual(summary["verdict"], verdict)
        self.assertIn(reason, summary["verdict_reason"] or "")


class Sweep(CompareCase):
    def test_the_ranks_of_one_job_are_no_history(self):
        ranks = [serving(tp=2) for _ in range(2)]
        self.assertVerdict("pass", *ranks)
        ranks[1].header["distributedInfo"]["rank"] = 1
        self.assertVerdict("incomparable", *ranks, reason="ranks, not runs")

    def test_ranks_of_unlike_jobs_are_runs(self):
        ranks = [serving(tp=2), serving(tp=4)]
        ranks[1].header["distributedInfo"]["rank"] = 1
        self.assertNotIn("another rank", " ".join(self.report("compare", *ranks)["headlines"]))

    def test_a_row_has_the_figures_of_its_run(self):
        paths = [self.write(f"batch{batch}.json", serving(gemm=500 * batch, batch=batch))
                 for batch in (8, 2, 32)]
        doc = self.report("compare", *paths)
        self.assertEqual([row["label"] for row in doc.rows("runs")], ["batch8", "batch2", "batch32"])
        for path, row in zip(paths, doc.rows("runs")):
            own = self.analyze(path).summary
            self.assertCells(row, step_us=own["step_us"], gpu_time_us=own["gpu_time_us"], status=None,
                             batch=own["step_batch"], tokens_per_s_per_gpu=own["tokens_per_s"], gpu_count=1)
            column = row["label"] + "_us"
            self.assertTime(doc.total("step_budget", column), own["step_us"])
            for table in "categories", "kernels":
                self.assertTime(doc.total(table, column), own["gpu_time_us"] / 5)
        self.assertCells(doc.row("kernels", name=GEMM), batch8_us=4000, batch2_us=1000, batch32_us=16000)
        self.assertRegex(doc["headlines"][0], "in batch2 to .* in batch32")

    def test_each_kind_of_step_has_a_row(self):
        doc = self.report("compare", *self.nights(serving(prefill=900), serving()))
        self.assertEqual([(row["label"], row["phase"]) for row in doc.rows("step_kinds")],
                         [("night0", "decode"), ("night0", "prefill"), ("night1", "decode")])

    def test_tokens_are_shared_by_the_gpus_that_were_not_given(self):
        paths = self.nights(serving(), serving(tp=4))
        for path, row, count in zip(paths, self.report("compare", *paths).rows("runs"), (1, 4)):
            self.assertEqual(row["gpu_count"], count)
            self.assertAlmostEqual(row["tokens_per_s_per_gpu"],
                                   self.analyze(path).summary["tokens_per_s"] / count)

    def test_a_kernel_that_a_run_lacks_took_no_time_and_an_unread_run_is_unknown(self):
        doc = self.report("compare", *self.nights(serving(), serving(tp=2), b"[1, 2"))
        self.assertCells(doc.row("kernels", name=ALL_REDUCE), night0_us=0, night1_us=100, night2_us=None)

    def test_one_step_each_is_compared_by_its_gpu_work(self):
        doc = self.report("compare", *self.nights(serving(steps=1), serving(steps=1, gemm=7000)))
        self.assertIn("+100.0%", doc["headlines"][0])

    def test_labels(self):
        def labels(*names, flags=()):
            paths = [self.write(name, serving()) for name in names]
            return [row["label"] for row in self.report("compare", *paths, *flags).rows("runs")]

        self.assertEqual(labels("tp1/out/trace.json", "tp2/out/trace.json"), ["tp1", "tp2"])
        self.assertEqual(labels("a/x.json", "a/y.json", "b/x.json"), ["a/x", "a/y", "b/x"])
        self.assertEqual(labels(*(f"llama_70b_instruct_{name}_on_h100.json" for name in ("fp8", "bf16"))),
                         ["fp8", "bf16"])
        self.assertEqual(labels("x.json", "x.json"), ["x #1", "x #2"])
        for flags in ["--labels", "p,q"], ["--labels", "p", "q"]:
            self.assertEqual(labels("x.json", "y.json", flags=flags), ["p", "q"])
        self.assertRefused(["compare", serving(), serving(), "--labels", "p"], "2 runs")
        self.assertRefused(["compare", serving(), serving(), "--labels", "p,p"], "twice")

    def test_a_label_stays_text(self):
        args = ["compare", serving(), serving(gemm=900), "--labels", "<b>|\x1b[31m,max"]
        self.assertNotIn("\x1b", self.text(*args))
        self.assertNotRegex(self.text(*args, "--format", "md"), r"\| <b>")
        self.assertCells(self.report(*args).row("kernels", name=GEMM), max_us=3000, run_max_us=900)

    def test_a_folder_stands_for_its_runs(self):
        for number, name in enumerate(["batch10.json", "batch2.json", "ranks/trace.json"]):
            self.write(f"sweep/{name}", serving(start=START + 10**8 * number, pid=50 + number))
        self.write("sweep/config.json", "{}")
        doc = self.report("compare", self.folder / "sweep")
        self.assertEqual([row["label"] for row in doc.rows("runs")], ["batch2", "batch10", "ranks"])
        self.assertIn("tpa compare", " ".join(self.analyze(self.folder / "sweep")["headlines"]))

    def labels_in(self, folder):
        return [row["label"] for row in self.report("compare", folder).rows("runs")]

    def test_no_night_of_a_folder_is_lost(self):
        for night in 8, 9:
            self.write(f"nights/n{night}/trace.json", serving(start=START + 10**8 * night))
        self.write("nights/logs/job.txt", "no run")
        folder = self.folder / "nights"
        with zipfile.ZipFile(folder / "n10.zip", "w") as archive:
            archive.writestr("trace.json", serving(gemm=6000).encode())
        self.tpa("compare", folder, "--fail-above", 5, status=1)
        (folder / "n10.zip").rename(folder / "n7.zip")
        self.write("nights/n10/crash.txt", "killed")
        self.assertEqual(self.labels_in(folder), ["n7", "n8", "n9", "n10"])
        self.tpa("compare", folder, "--fail-above", 5, status=2)

    def test_reports_saved_beside_the_runs_are_no_runs(self):
        a, b = self.write("sweep/a.json", serving()), self.write("sweep/b.json", serving(gemm=6000))
        folder = a.parent
        self.tpa(a, "-o", folder / "a.xlsx")
        self.tpa(serving(gemm=9000), "-o", folder / "c.json", "-o", folder / "c.xlsx")
        self.tpa("diff", a, b, "-o", folder / "why.json")
        for _ in range(2):
            self.tpa("compare", folder, "-o", folder / "runs.xlsx", "-o", folder / "runs.json")
            self.assertEqual(self.labels_in(folder), ["a", "b", "c"])

    def test_ranks_are_not_taken_for_runs(self):
        for pid in 50, 51:
            self.write(f"job/trace{pid}.json", serving(pid=pid))
        self.assertNotIn("tpa compare", self.text(self.folder / "job"))

    def test_saved_reports_and_threads_change_nothing(self):
        traces = self.nights(3000, 3010, 2990, 4000, 4010, 3990)
        for path in traces:
            self.tpa(path, "-o", self.write(f"saved/{path.name}", ""))
        want = self.report("compare", *traces, "--threads", 1)
        got = self.report("compare", self.folder / "saved", "--threads", 5)
        self.assertEqual(got["headlines"], want["headlines"])
        for table in "kernels", "step_budget", "step_kinds":
            self.assertEqual(got.tables[table], want.tables[table])

    def test_the_workbook_has_charts(self):
        self.tpa("compare", serving(), serving(batch=8, gemm=4000), "-o", self.folder / "runs.xlsx")
        with zipfile.ZipFile(self.folder / "runs.xlsx") as book:
            charts = "".join(book.read(name).decode() for name in book.namelist() if "charts/chart" in name)
        self.assertIn("Latency against throughput", charts)
        self.assertIn('<c:grouping val="stacked"/>', charts)

    def test_nothing_readable_is_an_error(self):
        self.assertRefused(["compare", self.folder / "absent.json", self.folder / "too.json"], "absent.json")


class History(CompareCase):
    def test_the_night_and_the_cause(self):
        gemms = [3000, 3020, 2980, 3000, 3020, 2980, 3000, 3020]
        change, = self.changes(*(serving(gemm, 1000 if night < 5 else 1600) for night,
                                 gemm in enumerate(gemms)))
        self.assertCells(change, label="night5", previous="night4")
        self.assertAlmostEqual(change["after_us"] - change["before_us"], 600, delta=0.01)
        self.assertRegex(change["cause"], r"aten::sdpa.*1\.6 times slower \(\+600 us a step\)")

    def test_a_cause_on_the_host_and_its_cure(self):
        up, down = self.changes(*(serving(pause=900 if 4 <= night < 8 else 0) for night in range(12)))
        self.assertEqual((up["label"], down["label"]), ("night4", "night8"))
        self.assertIn("waits longer for the host", up["cause"])
        self.assertIn("waits less for the host", down["cause"])

    def test_one_or_two_odd_nights_are_no_change(self):
        for odd in [0], [1], [3], [3, 4], [7]:
            with self.subTest(odd):
                self.assertEqual(self.changes(*(4500 if night in odd else 3000 + night % 2
                                                for night in range(8))), [])

    def test_a_slow_last_night_is_told_with_its_cause(self):
        headline = self.report("compare", *self.nights(3000, 3010, 2990, 3000, 4500))["headlines"][0]
        self.assertRegex(headline, r"last run, night4.*aten::mm")

    def test_a_kind_that_is_not_the_main_one(self):
        change, = self.changes(*(serving(prefill=900 if night < 3 else 1500) for night in range(6)))
        self.assertCells(change, label="night3", measure="step time (prefill, batch 1)")

    def test_the_noise_is_that_of_the_runs(self):
        for seed in range(6):
            chance = random.Random(seed)
            noise, night = chance.choice([0.004, 0.03]), chance.randrange(8, 22)
            calm = [3000 * chance.gauss(1, noise) for _ in range(30)]
            with self.subTest(seed):
                self.assertEqual(self.changes(*calm), [])
                changes = self.changes(*calm[:night], *(time * (1 + 12 * noise) for time in calm[night:]))
                self.assertEqual([row["order"] for row in changes], [night])

    def test_a_small_change_shows_once_it_has_lasted(self):
        chance = random.Random(1)
        change, = self.changes(*(3000 * chance.gauss(1.08 if night >= 20 else 1, 0.025)
                                 for night in range(40)))
        self.assertAlmostEqual(change["order"], 20, delta=1)

    def test_a_damaged_or_unlike_run_spoils_no_other(self):
        odd = [cut_off(serving(gemm=9000)), b"", serving(gemm=9000, batch=64)]
        doc = self.report("compare", *self.nights(3000, 3000, 3000, *odd, 3000, 3000, 3000))
        self.assertEqual([row["status"] for row in doc.rows("runs")][2:7],
                         [None, "damaged", "unreadable", "unlike", None])
        self.assertIn("batch 64", doc.row("runs", status="unlike")["remark"])
        self.assertCells(doc.summary, change_count=0, noise_pct=0, marked_count=3)
        self.tpa("compare", *self.nights(3000, b""), "--strict", status=2)


class Gate(CompareCase):
    def test_the_last_night_against_the_usual_level(self):
        self.assertVerdict("fail", 3000, 3020, 2980, 3000, 3400, reason="night4's")
        self.assertVerdict("pass", 3000, 3020, 2980, 3000, 3100)

    def test_a_lucky_night_fails_nobody_and_a_slow_one_excuses_nobody(self):
        self.assertVerdict("pass", 3000, 3020, 2980, 2000, 3000)
        self.assertVerdict("pass", 3000, 2000, 3000)
        self.assertVerdict("fail", 3000, 3020, 2980, 3500, 3500)

    def test_a_lucky_prefill_fails_nobody(self):
        self.assertVerdict("pass", serving(2990, prefill=900), serving(3000, prefill=500),
                           serving(3010, prefill=900),
                           serving(3000, prefill=900))
        self.assertVerdict("fail", *[serving(prefill=900)] * 3, serving(prefill=1200), reason="prefill")

    def test_a_gain_becomes_the_usual_level(self):
        self.assertVerdict("fail", *[4000] * 12, *[3000] * 5, 4000)

    def test_other_numbers_of_steps_are_no_change(self):
        self.assertVerdict("pass", 3000, 3000, serving(steps=9))
        self.assertVerdict("pass", 3000, 3000, serving(steps=4))

    def test_a_last_night_that_may_only_seem_fast(self):
        self.assertVerdict("incomparable", 3000, 3000, cut_off(serving()), reason="lost data")
        self.assertVerdict("incomparable", 3000, 3000, b"", reason="could not be read")
        self.assertVerdict("incomparable", 3000, 3000, serving(1000, batch=1), reason="no kind of step")
        self.assertVerdict("incomparable", 3000, reason="no earlier run")

    def test_two_runs_are_judged_like_a_diff(self):
        for after in 3100, 3400, serving(pause=500), serving(batch=1):
            paths = self.nights(3000, after)
            got, want = (self.report(command, *paths, "--fail-above", 5, status=None).summary
                         for command in ("compare", "diff"))
            self.assertEqual((got["verdict"], got["verdict_reason"]),
                             (want["verdict"], want["verdict_reason"]))

    def test_a_piped_run_can_be_judged(self):
        done = self.tpa("compare", *self.nights(3000, 3000), "-", "--fail-above", 5, "--json",
                        stdin=serving(4000).encode(), status=1)
        self.assertEqual(json.loads(done.stdout)["summary"]["verdict"], "fail")
