"""An output never costs the user a recording, nor leaves something misleading behind."""
import gzip
import http.client
import json
import re
import resource
import socket
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import other_profilers as other
from builder import GEMM, Trace
from loops import cut_off, loop
from support import CASES, ROOT, TPA, TestCase, read_json


class OutputCase(TestCase):
    def assertSpares(self, path: Path, args: list, *words: str) -> None:
        before = path.read_bytes()
        self.assertRefused(args, path.name, *words)
        self.assertEqual(path.read_bytes(), before)


class Recordings(OutputCase):
    def test_a_forgotten_output_name(self) -> None:
        contents = {"whole": loop().encode(), "gzip": gzip.compress(loop().encode()), "cut": cut_off(loop()),
                    "array": json.dumps(loop().events), "binary": b"SQLite format 3\0" + bytes(200),
                    "ascend": json.dumps([{"ph": "M", "name": "process_name", "pid": 1,
                                           "args": {"name": "Ascend Hardware"}}]),
                    "memory timeline": "[[1, 2], [3, 4]]", "zip": b"PK\3\4" + bytes(40),
                    "broken gzip": b"\x1f\x8b\x08" + b"\xff" * 40,
                    "execution": (CASES / "execution_trace.json").read_bytes()}
        for kind, content in contents.items():
            for command, *flags in ["merge"], ["analyze"], ["augment"], ["check"], ["slice", "--step", 1]:
                with self.subTest(kind=kind, command=command):
                    victim = self.write("rank0.json", content)
                    self.assertSpares(victim, [command, "-o", victim, loop(), *flags], "--force")

    def test_force_replaces_a_recording_but_never_an_input(self) -> None:
        victim = self.write("old.json", loop())
        self.assertSpares(victim, ["analyze", victim, "-o", victim, "--force"], "input")
        self.tpa("analyze", loop(), "-o", victim, "--force")
        self.assertEqual(read_json(victim)["command"], "analyze")

    def test_what_tpa_wrote_is_written_again(self) -> None:
        host_only = Trace()
        with host_only.step(1), host_only.op("aten::add"):
            pass
        long_header = json.dumps({"notes": "x" * 100_000, "traceEvents": loop().events})
        for trace in (loop(), host_only, self.write("array.json", json.dumps(loop().events)),
                      self.write("long.json", long_header)):
            out = self.write("out.json", "notes of mine")
            for command, *flags in (["analyze"], ["augment"], ["augment"], ["merge"], ["merge"],
                                    ["slice", "--step", 1], ["analyze"], ["analyze"]):
                self.tpa(command, trace, *flags, "-o", out)
            self.assertEqual(read_json(out)["command"], "analyze")

    def test_a_database_replaces_only_tpas_own(self) -> None:
        folder = self.write("run/rank0.json", loop()).parent
        for flags in [], ["--table", "ops", "--top", 1]:
            self.tpa("analyze", folder, "--strict", *flags, "-o", folder / "run.sqlite")
            with closing(sqlite3.connect(folder / "run.sqlite")) as database:
                self.assertEqual([database.execute(f"select count(*) from {table}").fetchone()
                                  for table in ("gpu_events", "ops", "steps")], [(8,), (2,), (4,)])
        with closing(sqlite3.connect(self.folder / "nsys.sqlite")) as database:
            database.execute("create table StringIds (id, value)")
        foreign = self.folder / "nsys.sqlite"
        for command, words in ("analyze", "--force"), ("check", "only tpa analyze"):
            self.assertSpares(foreign, [command, loop(), "-o", foreign], words)

    def test_a_database_with_the_users_changes(self) -> None:
        for number, change in enumerate(["create table mine (x)", "update kernels set name = 'mine'"]):
            path = self.folder / f"{number}.sqlite"
            self.tpa("analyze", loop(), "-o", path)
            with closing(sqlite3.connect(path, isolation_level=None)) as database:
                database.execute(change)
            self.assertSpares(path, ["analyze", loop(), "-o", path], "changed", "--force")
            self.tpa("analyze", loop(), "-o", path, "--force")

    def test_a_database_in_use_even_with_force(self) -> None:
        path, trace = self.folder / "run.sqlite", self.write("run.json", loop())
        for script in ("begin immediate", "begin; select * from kernels",
                       "pragma journal_mode = wal; create table t (x)"):
            self.tpa("analyze", trace, "-o", path)
            with self.subTest(script), closing(sqlite3.connect(path, isolation_level=None)) as database:
                database.executescript(script)
                inode = path.stat().st_ino  # reading the file here would drop this process's locks
                self.assertRefused(["analyze", trace, "-o", path, "--force"], "run.sqlite", "database")
                self.assertEqual(path.stat().st_ino, inode)

    def test_a_rank_that_was_augmented_is_its_only_copy(self) -> None:
        def in_place(path: Path) -> None:
            self.tpa("augment", path, "--in-place")

        def by_hand(path: Path) -> None:
            self.tpa("augment", path, "-o", self.folder / "new.json")
            (self.folder / "new.json").replace(path)

        for augment, count in (in_place, 1), (in_place, 2), (by_hand, 1), (by_hand, 2):
            ranks = [self.write(f"rank{rank}.json", loop(rank=rank, world_size=2)) for rank in range(2)]
            for path in ranks[:count]:
                augment(path)
            for command, *flags in ["merge"], ["analyze"], ["augment"], ["slice", "--step", 1]:
                with self.subTest(how=augment.__name__, count=count, command=command):
                    self.assertSpares(ranks[0], [command, "-o", *ranks, *flags], "--force")

    def test_tpas_own_files_among_their_like(self) -> None:
        for maker, ending, user in ("analyze", "json", "analyze"), ("analyze", "xlsx", "analyze"), \
                                   ("slice", "json", "merge"):
            with self.subTest(maker=maker, ending=ending):
                saved = [self.folder / f"{maker}{rank}.{ending}" for rank in range(3)]
                for rank, path in enumerate(saved):
                    self.tpa(maker, loop(rank=rank, world_size=3), "--step", 1, "-o", path)
                self.assertSpares(saved[0], [user, "-o", *saved], "--force")
                for _ in range(2):
                    self.tpa(user, "-o", self.folder / f"all-{user}.{ending}", *saved)

    def test_files_that_are_read_without_being_named(self) -> None:
        config = self.write("model/config.json", (ROOT / "data" / "example_config.json").read_bytes())
        beside = self.write("model/hf_quant_config.json", "{}")
        for named in config, config.parent:
            self.assertSpares(beside, ["analyze", loop(), "--model-config", named, "-o", beside, "--force"],
                              "input")
        files = {name: self.write(f"set/7_{name}", text) for name, text in other.rocprof_csv().items()}
        for named in files["kernel_trace.csv"], self.folder / "set":
            for name in "agent_info.csv", "memory_copy_trace.csv":
                self.assertSpares(files[name], ["analyze", named, "-o", files[name], "--force"], "input")

    def test_a_read_only_file(self) -> None:
        report, trace = self.write("kept.md", "mine"), self.write("run.json", loop())
        for path, args in ((report, ["analyze", trace, "-o", report]),
                           (trace, ["augment", trace, "--in-place"])):
            path.chmod(0o444)
            self.assertSpares(path, args, "read-only")
            self.tpa(*args, "--force")

    def test_a_copy_that_names_no_original_gives_way_only_to_its_own_trace(self) -> None:
        original, other = self.write("a.json", loop()), self.write("b.json", loop(range(5, 9)))
        copy = self.write("copy.json", original.read_bytes())
        self.tpa("augment", copy, "--in-place")
        self.assertSpares(copy, ["augment", other, "-o", copy], "recorded trace")
        self.assertSpares(original, ["augment", copy, "-o", original], "recorded trace")
        self.tpa("augment", original, "-o", copy)

    def test_in_place_spares_what_may_still_be_written(self) -> None:
        for content in cut_off(loop()), json.dumps(loop().events)[:-1] + ",\n":
            path = self.write("live.json", content)
            self.assertSpares(path, ["augment", path, "--in-place"], "still being written")

    def test_a_file_that_grows_meanwhile(self) -> None:
        path = self.write("live.json", loop(range(300)))
        with subprocess.Popen([TPA, "augment", path, "-o", "-"], stdout=subprocess.PIPE,
                              stderr=subprocess.PIPE) as process:
            assert process.stdout
            process.stdout.read(1)  # the rest is more than a pipe holds, so tpa is still copying
            with path.open("a") as file:
                file.write("\n")
            _, message = process.communicate()
        self.assertEqual(process.returncode, 2)
        self.assertIn(b"changed while", message)

    def test_a_name_that_promises_another_format(self) -> None:
        for name in "x.json.zst", "x.json.xz", "x.zip", "x.pftrace", "train.py", "x.tar.gz", "x.csv":
            self.assertRefused(["augment", loop(), "-o", self.folder / name], name, ".json.gz")


class FullDisk(TestCase):
    def test_every_format_names_the_cause_and_leaves_nothing(self) -> None:
        trace = self.write("in/run.json", loop(range(60)))
        outputs = [("analyze", f"out.{ending}") for ending in "json html xlsx md txt csv sqlite".split()]
        for command, name in *outputs, ("analyze", "./"), ("augment", "out.json"), ("merge", "out.json.gz"):
            with self.subTest(command=command, name=name):
                self.assertRefused([command, trace, "-q", "-o", name], "File too large", cwd=self.folder,
                                   preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200)))
                self.assertEqual([path.name for path in self.folder.iterdir()], ["in"])


class Caveats(TestCase):
    def test_tables_keep_the_warnings_and_the_filters(self) -> None:
        args = ["analyze", self.write("cut.json", cut_off(loop())), "--step", 1]
        self.tpa(*args, "-o", self.folder / "run.sqlite", "-o", f"{self.folder}/out/")
        (warning,) = self.report(*args)["warnings"]
        with closing(sqlite3.connect(self.folder / "run.sqlite")) as database:
            self.assertEqual(database.execute("select * from warnings").fetchall(), [tuple(warning.values())])
            self.assertEqual(database.execute("select * from selection").fetchall(), [("step", "1")])
        self.assertIn("\ntruncated,", (self.folder / "out/warnings.csv").read_text())
        self.assertEqual((self.folder / "out/selection.csv").read_text(), "filter,value\nstep,1\n")
        self.assertEqual(self.report("query", args[1], "select code from warnings").rows("query"),
                         [{"code": "truncated"}])
        self.tpa("analyze", loop(), "-o", f"{self.folder}/out/")
        self.assertFalse({"warnings.csv", "selection.csv"} & {p.name for p in self.folder.glob("out/*")})


class Folders(OutputCase):
    def names(self) -> set[str]:
        return {path.stem for path in self.folder.glob("out/*.csv")}

    def contents(self) -> dict[str, bytes]:
        return {path.name: path.read_bytes() for path in self.folder.glob("out/*.csv")}

    def test_other_commands_take_nothing_away(self) -> None:
        out = f"{self.folder}/out/"
        self.tpa("analyze", loop(), "-o", out)
        before = self.contents()
        for number in 1, 2:
            self.tpa("query", loop(), f"select {number} n", "-o", out)
        self.tpa("tables", "-o", out)
        self.assertRefused(["diff", loop(), loop(), "-o", out], "tpa analyze", "--force")
        self.assertLessEqual(before.items(), self.contents().items())
        self.tpa("analyze", loop(range(2)), "-o", out)
        self.assertEqual(self.contents()["query.csv"], b"n\n2\n")

    def test_an_edited_table_and_the_users_own_file(self) -> None:
        out, bare = self.folder / "out", Trace()
        bare.launch(GEMM, 5)
        mine = self.write("out/categories.csv", "category,pattern\nlora,lora_\n")
        self.assertSpares(mine, ["analyze", loop(), "-o", out], "--force")
        self.assertEqual(self.names(), {"categories"})
        self.tpa("analyze", loop(), "-o", out, "--force")
        edited = self.write("out/modules.csv", (out / "modules.csv").read_text().replace("Net", "net"))
        self.assertSpares(edited, ["analyze", loop(), "-o", out], "changed")
        self.assertIn(b"may be yours: modules.csv", self.tpa("analyze", bare, "-o", out).stderr)
        self.assertIn("net", edited.read_text())

    def test_another_traces_tables_go_and_the_users_files_stay(self) -> None:
        bare = Trace()
        bare.launch(GEMM, 5)
        self.tpa("analyze", loop(), "-o", f"{self.folder}/out/")
        self.write("out/notes.csv", "a,b\n")
        self.write("out/graphs.csv", "name,colour\n")
        message = self.tpa("analyze", bare, "-o", self.folder / "out").stderr
        self.assertEqual(self.names(), {*self.analyze(bare).tables, "summary", "notes", "graphs"})
        self.assertIn(b"module_types.csv", message)

    def test_tables_of_the_same_trace_add_up(self) -> None:
        for table in "kernels", "ops":
            self.tpa("analyze", loop(), "--table", table, "-o", f"{self.folder}/out/")
        self.assertEqual(self.names(), {"kernels", "ops", "summary"})


class Serving(TestCase):
    def test_a_busy_port_replaces_nothing(self) -> None:
        page = self.write("run.html", "mine")
        with socket.create_server(("127.0.0.1", 0)) as busy:
            self.assertRefused(["analyze", self.write("run.json", loop()), "--model-info", "--port",
                                busy.getsockname()[1]], "--port", cwd=self.folder)
        self.assertEqual(page.read_text(), "mine")

    def test_a_page_that_nobody_named_replaces_nothing(self) -> None:
        self.write("run.json", loop())
        self.write("run.html", "mine")
        for _ in range(2):
            with subprocess.Popen([TPA, "run.json", "-q", "--model-info", "--port", "0"], cwd=self.folder,
                                  stderr=subprocess.PIPE) as server:
                assert server.stderr
                server.stderr.readline()
                server.kill()
        self.assertEqual({path.name: path.read_bytes()[:4].lower() for path in self.folder.glob("*.html")},
                         {"run.html": b"mine", "run-2.html": b"<!do"})

    def test_the_page_is_also_index_html(self) -> None:
        self.write("run.json", loop())
        command = [TPA, "analyze", "run.json", "-q", "--model-info", "--port", "0"]
        with subprocess.Popen(command, cwd=self.folder, stderr=subprocess.PIPE, text=True) as server:
            assert server.stderr
            answers = {}
            try:
                (port,) = re.findall(r"http://127.0.0.1:(\d+)", server.stderr.readline())
                for target in "/", "/index.html", "/index.html?x", "/index":
                    client = http.client.HTTPConnection("127.0.0.1", int(port), timeout=20)
                    client.request("GET", target)
                    answer = client.getresponse()
                    answers[target] = answer.status, answer.read()
                    client.close()
            finally:
                server.kill()
        self.assertEqual(answers.pop("/index"), (404, b"404 Not Found. The report is at /\n"))
        self.assertEqual(set(answers.values()), {(200, (self.folder / "run.html").read_bytes())})
