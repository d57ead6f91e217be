"""Other profilers' files: the same run gives the same answers in every format, and damage is reported."""
import gzip
import json
import os
import sqlite3
import sys
import unittest
from contextlib import closing
from pathlib import Path

import other_profilers as other
from support import TestCase


class ProfilerCase(TestCase):
    def csv_set(self, prefix: str = "set/41_", **changed: str) -> Path:
        for name, text in other.rocprof_csv().items():
            self.write(prefix + name, changed.get(name.removesuffix(".csv"), text))
        return self.folder / f"{prefix}kernel_trace.csv"

    def every_format(self) -> list[tuple[str, Path]]:
        return [("nsys", self.write("a.sqlite", other.nsys())), ("rpd", self.write("b.rpd", other.rpd())),
                ("rpd", self.write("c.rpd", other.rpd(3))), ("rocprofv3", self.write("d.db", other.rocpd())),
                ("rocprofv3", self.write("e.json", other.rocprof_json())), ("rocprofv3", self.csv_set()),
                ("jax", self.write("f.json", other.jax()))]

    def assertIsTheRun(self, doc: dict) -> None:
        self.assertEqual(doc.sums("ops", "name"),
                         {"aten::copy_": 10.001, "aten::mm": 100.005, "aten::relu": 4.004})
        self.assertEqual(doc.sums("kernels", "kind"), {"copy": 10.001, "kernel": 104.009})
        self.assertCells(doc.row("kernels", name="gemm_kernel"), count=2)
        self.assertIn("Memcpy HtoD", doc.row("kernels", kind="copy")["name"])
        self.assertTime(doc.row("annotations", name="forward pass")["time_us"], 104.009)
        self.assertCells(doc.summary, linked_count=4, rank_count=1)
        self.assertEqual((len(doc.rows("devices")), doc.warning_codes), (1, []))


class EveryFormat(ProfilerCase):
    def test_the_same_answers(self) -> None:
        for profiler, path in self.every_format():
            with self.subTest(path.name):
                doc = self.analyze(path)
                self.assertIsTheRun(doc)
                self.assertEqual(doc.summary["profiler"], profiler)
                self.assertEqual(doc.total("runtime_calls", "count"), 4)
                self.assertNotIn(other.SECRET, json.dumps(doc))
                if path.suffix != ".csv":
                    self.assertEqual(doc.total("copies", "bytes"), other.COPY_BYTES)

    def test_a_row_without_a_start_is_left_out_with_a_warning(self) -> None:
        for number, missing in enumerate((None, "", "n/a")):
            for make in other.nsys, other.rpd, other.rocpd:
                database = make()
                relu, = [row for rows in database.tables.values() for row in rows
                         if row.get("start") == other.LAUNCHES[-1].gpu_span[0]]
                relu["start"] = missing
                with self.subTest(make.__name__, start=missing):
                    doc = self.analyze(self.write(f"{make.__name__}{number}.db", database))
                    self.assertIn("bad_timestamp", doc.warning_codes)
                    self.assertEqual(doc.summary["gpu_time_us"], 110.006)

    def test_written_as_a_chrome_trace(self) -> None:
        for profiler, path in self.every_format():
            with self.subTest(path.name):
                text = self.text("augment", path, "-o", "-")
                kernel = next(event for event in json.loads(text)["traceEvents"]
                              if event.get("cat") == "kernel")
                self.assertEqual((kernel["args"]["grid"], kernel["args"]["block"]), ([4, 2, 1], [256, 1, 1]))
                self.assertNotIn(other.SECRET, text)
                again, direct = self.analyze("-", stdin=text.encode()), self.analyze(path)
                self.assertEqual(again.summary, direct.summary)
                self.assertEqual(again.summary["profiler"], profiler)

    def test_told_by_content_even_gzipped_in_a_pipe(self) -> None:
        for _, path in self.every_format():
            if path.suffix != ".csv":
                with self.subTest(path.name):
                    self.assertIsTheRun(self.analyze("-", stdin=gzip.compress(path.read_bytes())))

    def test_check_gives_the_profilers_own_flags(self) -> None:
        kernels = self.write("alone.csv", other.rocprof_csv()["kernel_trace.csv"])
        self.assertIn("rocprofv3 --runtime-trace",
                      self.report("check", kernels).row("parts", part="launches")["remedy"])
        advice = self.text("check", other.nsys())
        self.assertIn("--pytorch=autograd-shapes-nvtx", advice)
        self.assertNotIn("with_stack", advice)

    def test_a_diff_across_profilers(self) -> None:
        doc = self.report("diff", other.nsys(), other.rocpd())
        self.assertEqual((doc.summary["delta_us"], doc.row("kernels", name="gemm_kernel")["status"]),
                         (0, "same"))


class Rocprof(ProfilerCase):
    def test_any_file_of_a_set_or_all_of_them_are_one_rank(self) -> None:
        folder = self.csv_set().parent
        stats = self.write("set/41_kernel_stats.csv",
                           '"Name","Calls","TotalDurationNs"\n"gemm_kernel",2,100005\n')
        for inputs in [folder / "41_hsa_api_trace.csv"], [stats], [folder], sorted(folder.iterdir()):
            with self.subTest(inputs):
                doc = self.analyze(*inputs)
                self.assertIsTheRun(doc)
                self.assertCells(doc.row("devices"), device=0, name="AMD Instinct MI300X")
        self.write("set/41_results.json", other.rocprof_json())
        self.assertIsTheRun(self.analyze(folder))

    def test_each_process_is_a_rank(self) -> None:
        for pid in "41", "42":
            for name, text in other.rocprof_csv().items():
                self.write(f"run/{pid}_{name}", text.replace(f",{other.PID},", f",{pid},"))
        both = self.write("two.json", other.rocprof_json(other.rocprof_process(41),
                                                         other.rocprof_process(42)))
        for path in self.folder / "run", both:
            self.assertEqual(self.analyze(path).sums("ranks", "rank"), {0: 114.01, 1: 114.01})

    def test_a_csv_file_saved_again(self) -> None:
        text = other.rocprof_csv()["kernel_trace.csv"]
        heading, rows = text.replace('"', "").replace(",", ";").split("\n", 1)
        saved = f"\ufeffKernels of run 3\n\n{heading.upper()}\n{rows};;;\n".replace("\n", "\r\n")
        self.assertIsTheRun(self.analyze(self.csv_set(kernel_trace=saved)))
        self.assertRefused(["analyze", self.csv_set(kernel_trace=text.replace("1107000", "1.107E+06"))],
                           "41_kernel_trace.csv", "row 2", "spreadsheet")

    def test_a_damaged_csv_file_is_salvaged_with_a_warning(self) -> None:
        text = other.rocprof_csv()["kernel_trace.csv"]
        for damaged, code in ((text[:-40], "truncated"), (text.replace("1307000", "13x7000"), "unreadable"),
                              (text.replace("1307000", ""), "unreadable")):
            doc = self.analyze(self.csv_set(kernel_trace=damaged))
            self.assertEqual((doc.warning_codes, doc.summary["gpu_time_us"]), ([code], 110.006))

    def test_a_cut_inside_the_last_field(self) -> None:
        for name, text in other.rocprof_csv().items():
            member = name.removesuffix(".csv")
            with self.subTest(member):
                self.assertIn("truncated", self.analyze(self.csv_set(**{member: text[:-2]})).warning_codes)
                if member != "agent_info":
                    self.assertIsTheRun(self.analyze(self.csv_set(**{member: text[:-1]})))

    def test_a_renamed_file_is_not_read_without_the_rest(self) -> None:
        for number, (member, name) in enumerate([("kernel_trace", "kernels.csv"), ("hip_api_trace", "a.csv"),
                                                 ("kernel_trace", "before_kernel_trace.csv"),
                                                 ("memory_copy_trace", "41_memory_copy_trace (1).csv")]):
            with self.subTest(name):
                folder = self.csv_set(f"{number}/41_").parent
                renamed = (folder / f"41_{member}.csv").rename(folder / name)
                for given in renamed, folder / "41_agent_info.csv":
                    self.assertRefused(["analyze", given], "same recording", "PREFIX_kernel_trace.csv")
        kernels = self.csv_set()
        self.assertRefused(["analyze", self.write("set/copy.csv", kernels.read_text())], "same recording")
        self.assertIsTheRun(self.analyze(kernels))

    def test_a_row_of_totals_is_no_kernel(self) -> None:
        text = other.rocprof_csv()["kernel_trace.csv"].replace("1107000", "1107000.0")
        doc = self.analyze(self.csv_set(kernel_trace=text + "Total,,,,9,9,3621000,3725009,,,,,,\n"))
        self.assertEqual((doc.warning_codes, doc.summary["gpu_time_us"]), (["unreadable"], 114.01))

    def test_json_in_any_order_and_larger_than_a_buffer(self) -> None:
        process = other.rocprof_process() | {"counters": [{"text": 'a "]} \\'}] * 30000}
        self.assertIsTheRun(
            self.analyze(self.write("a.json", other.rocprof_json(process, sort_keys=True, indent=1))))

    def test_json_that_is_cut_off(self) -> None:
        text = other.rocprof_json()
        doc = self.analyze(self.write("a.json", text[:-30]))
        self.assertEqual((doc.warning_codes, doc.summary["gpu_time_us"]), (["truncated"], 110.006))
        self.assertRefused(["analyze", self.write("b.json", text[:200])], "b.json", "cut off")

    def test_unknown_schemas_are_refused_by_name(self) -> None:
        self.assertRefused(["analyze", other.rocpd("4.0")], "rocpd", "version 4.0")
        self.assertRefused(["analyze", other.rpd(7)], "rpd", "version 7")


class Jax(ProfilerCase):
    def test_scopes_give_the_tree_and_annotations_the_steps(self) -> None:
        doc = self.analyze(self.write("a.json", other.jax()))
        self.assertEqual(doc.sums("module_types", "type", "self_time_us"), {"Dense": 100.005, "Rest": 14.005})
        self.assertCells(doc.row("steps"), name="ProfilerStep#12", time_us=114.01)

    def test_a_tpu_is_an_unknown_device(self) -> None:
        doc = self.analyze(self.write("a.json", other.jax().replace("/device:GPU", "/device:TPU")))
        self.assertIn("unknown_events", doc.warning_codes)


class Refusals(ProfilerCase):
    def test_a_cell_past_the_limit(self) -> None:
        export = other.nsys()
        export.string("x" * (33 << 20))
        self.assertRefused(["analyze", self.write("long.sqlite", export)], "long.sqlite", "limit of 32 MiB")

    def test_formats_that_are_not_read_are_named(self) -> None:
        ascend = [{"ph": "M", "pid": 9, "name": "process_name", "args": {"name": "Ascend Hardware"}},
                  {"ph": "X", "pid": 9, "tid": 2, "ts": 5, "dur": 9, "name": "MatMul"}]
        files = [
            (b"\n\x94\x03\x08\x01\x12\x0d/device:GPU:0\x1a\x00", ["XPlane", "trace.json.gz"]),
            (b"\n\x0a\x18\x00\x40\x01\x50\x01\x32\x02\x08\x06", ["Perfetto", "--output-format"]),
            (json.dumps(ascend), ["Ascend"]),
            ("Name,Type,Accelerator Core,Start Time(us)\nMatMul,x,AI_CORE,1\n", ["Ascend"])]
        for content, words in files:
            self.assertRefused(["analyze", self.write("file", content)], *words)
        self.assertRefused(["analyze", other.write_database(self.folder / "a.db", {"people": [{"age": 3}]})],
                           "a.db", "SQLite database")

    def test_damaged_databases(self) -> None:
        whole = self.write("whole.sqlite", other.nsys()).read_bytes()
        self.assertRefused(["analyze", self.write("cut.sqlite", whole[:-600])], "cut.sqlite", "cut off")
        self.assertRefused(["analyze", "-"], "cut off", stdin=gzip.compress(whole)[:-200])
        self.assertRefused(
            ["analyze", self.write("bad.sqlite", whole[:1024].ljust(len(whole), b"\xff"))], "damaged")
        self.write("whole.sqlite-wal", "rows that are not in the file yet")
        self.assertRefused(["analyze", self.folder / "whole.sqlite"], "whole.sqlite-wal", "checkpoint")

    def test_a_database_that_is_being_written(self) -> None:
        for mode, words in ("delete", "writing"), ("off", "writing"), ("wal", "-wal"):
            path, link = self.write(f"{mode}.sqlite", other.nsys()), self.folder / f"link-{mode}.sqlite"
            link.symlink_to(path)
            with self.subTest(mode), closing(sqlite3.connect(path, isolation_level=None)) as writer:
                writer.executescript(f"pragma journal_mode = {mode}; begin; create table t (x);"
                                     + "commit" * (mode == "wal"))
                for given in path, link:
                    self.assertRefused(["analyze", given], given.name, words)
            self.assertIsTheRun(self.analyze(link))

    def test_a_transaction_that_its_writer_left_unfinished(self) -> None:
        path = self.write("a.sqlite", other.nsys())
        self.write("a.sqlite-journal", bytes(512))
        self.assertIsTheRun(self.analyze(path))
        self.write("a.sqlite-journal", bytes.fromhex("d9d505f920a163d7") + bytes(504))
        self.assertRefused(["analyze", path], "a.sqlite-journal")

    def test_a_missing_column_is_named(self) -> None:
        export = other.nsys()
        for row in export.tables["CUPTI_ACTIVITY_KIND_KERNEL"]:
            row["stop"] = row.pop("end")
        self.assertRefused(["analyze", export], "CUPTI_ACTIVITY_KIND_KERNEL", "column end")


class NsysReports(ProfilerCase):
    def setUp(self) -> None:
        super().setUp()
        self.path = self.write("my run; $(x).nsys-rep", "NVIDIA Tegra Profiler Report 2026@1@1@204\n")
        self.temporary = self.folder / "tmp"
        self.temporary.mkdir()
        self.env = {"PATH": str(self.folder / "bin"), "TMPDIR": str(self.temporary)}

    def install_nsys(self, body: str) -> None:
        self.write("bin/nsys", f"#!{sys.executable}\nimport os, shutil, sys\n{body}\n").chmod(0o755)

    def test_without_nsys_the_command_is_printed(self) -> None:
        self.assertRefused(["analyze", self.path], "nsys export --type sqlite", "PATH", env=self.env)

    def test_nsys_exports_it(self) -> None:
        export = self.write("export.sqlite", other.nsys())
        self.install_nsys(f"assert sys.argv[-1] == {str(self.path)!r}\nprint('progress')\n"
                          f"shutil.copy({str(export)!r}, sys.argv[sys.argv.index('--output') + 1])")
        self.assertIsTheRun(self.analyze(self.path, env=self.env))
        self.assertEqual(os.listdir(self.temporary), [])

    def test_a_failed_export_is_quoted(self) -> None:
        self.install_nsys("sys.exit('The report is too new')")
        self.assertRefused(["analyze", self.path], "too new", env=self.env)
        self.assertEqual(os.listdir(self.temporary), [])

    def test_a_report_beside_its_export_is_not_read_again(self) -> None:
        self.write("my run; $(x).sqlite", other.nsys())
        self.assertIsTheRun(self.analyze(self.folder, env=self.env))

    def test_an_export_older_than_its_report_is_not_read(self) -> None:
        stale = self.write("my run; $(x).sqlite", other.rpd())
        os.utime(stale, (0, 0))
        self.assertRefused(["analyze", self.folder], stale.name, "older", env=self.env)
        export = self.write("new/export.sqlite", other.nsys())
        self.install_nsys(f"shutil.copy({str(export)!r}, sys.argv[sys.argv.index('--output') + 1])")
        for inputs in [self.folder], [stale, self.path], [self.path, stale]:
            self.assertCells(self.analyze(*inputs, env=self.env).summary, profiler="nsys", rank_count=1)


if __name__ == "__main__":
    unittest.main()
