"""Compressed traces, and archives of ranks."""
import bz2
import gzip
import io
import lzma
import random
import resource
import struct
import tarfile
import zipfile

import other_profilers as other
from builder import GEMM, Trace
from support import ROOT, TestCase


def zstd(data, block=1 << 16):
    """A frame of stored blocks, which needs no compressor."""
    starts = range(0, len(data), block)
    return b"\x28\xb5\x2f\xfd\x00\x58" + b"".join(
        struct.pack("<I", len(data[at:at + block]) << 3 | (at == starts[-1]))[:3] + data[at:at + block]
        for at in starts)


CODECS = {"zst": zstd, "xz": lzma.compress, "bz2": lambda data: bz2.compress(data, 1)}


def rank_text(rank=0, steps=3):
    trace = Trace(rank=rank, world_size=3)
    for i in range(steps):
        with trace.step(i):
            trace.run_op("aten::mm", GEMM, 100 + rank)
    return trace.encode()


class HardLink(str):
    pass


def tar(members):
    """A text in place of a member's bytes makes it a link."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, data in members.items():
            entry = tarfile.TarInfo(name)
            if isinstance(data, str):
                entry.type = tarfile.LNKTYPE if isinstance(data, HardLink) else tarfile.SYMTYPE
                entry.linkname, data = data, b""
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return packed.getvalue()


def zipped(members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return packed.getvalue()


PACKERS = {"tar": tar, "zip": zipped, "tgz": lambda members: gzip.compress(tar(members)),
           "tar.zst": lambda members: zstd(tar(members))}
RANKS = {"r2.json.xz": lzma.compress(rank_text(2)), "r0.json": rank_text(0),
         "r1.json.gz": gzip.compress(rank_text(1))}

# A zip entry's version, flags and method.
DEFLATE, DEFLATE64 = b"\x14\0\0\0\x08\0", b"\x14\0\0\0\x09\0"


def within(folder, members):
    return {folder + name: data for name, data in members.items()}


class Compressed(TestCase):
    def test_each_codec_gives_the_plain_report_from_a_file_and_a_pipe(self):
        text = rank_text(steps=2000)
        want = self.analyze(self.write("t.json", text)).tables
        for ending, compress in CODECS.items():
            with self.subTest(ending):
                two_streams = compress(text[:999]) + compress(text[999:])
                self.assertEqual(self.analyze(self.write(f"t.json.{ending}", two_streams)).tables, want)
                self.assertEqual(self.analyze("-", stdin=compress(text)).tables, want)

    def test_a_cut_keeps_what_came_before_and_says_so(self):
        text = rank_text(steps=2000)
        for ending, compress in CODECS.items():
            with self.subTest(ending):
                packed = compress(text)
                doc = self.analyze(self.write("cut", packed[:len(packed) * 3 // 4]))
                self.assertIn("truncated", doc.warning_codes)
                self.assertTrue(1000 < doc.summary["kernel_count"] < 2000)

    def test_a_database_and_a_saved_report(self):
        database = other.nsys().save(self.folder / "n.sqlite")
        want = self.analyze(database)
        saved = self.tpa("analyze", database, "--json").stdout
        for data in database.read_bytes(), saved:
            self.assertEqual(self.analyze(self.write("packed", lzma.compress(data))).summary, want.summary)

    def test_a_workbook_that_was_compressed_again(self):
        trace, book = self.write("t.json", rank_text()), self.folder / "saved.xlsx"
        self.tpa("analyze", trace, "-o", book)
        want = self.analyze(book).tables
        for ending, compress in (CODECS | {"gz": gzip.compress}).items():
            with self.subTest(ending):
                packed = self.write(f"saved.xlsx.{ending}", compress(book.read_bytes()))
                self.assertEqual(self.analyze(packed).tables, want)

    def test_a_cut_report_is_refused(self):
        saved = self.tpa("analyze", self.write("t.json", rank_text()), "--json").stdout
        packed = self.write("saved.json.xz", lzma.compress(saved)[:-20])
        self.assertRefused(["analyze", packed], "saved.json.xz", "cut off")

    def test_ranks_that_are_named_like_a_reports_key_are_traces(self):
        ranks = [self.write(f"r{rank}.json", b'{"traceName":"tpa_report",' + rank_text(rank)[1:])
                 for rank in range(3)]
        self.assertEqual(len(self.analyze(*ranks).tables["ranks"]), 3)

    def test_in_place_never_changes_the_compression(self):
        text = rank_text()
        for name, data in ("t.json.xz", lzma.compress(text)), ("t.zip", zipped({"t.json": text})):
            path = self.write(name, data)
            self.assertRefused(["augment", path, "--in-place"], name, "use -o")
            self.assertEqual(path.read_bytes(), data)
            self.tpa("augment", path, "-o", self.folder / f"{name}.json")
            self.assertEqual(self.analyze(self.folder / f"{name}.json").summary["kernel_count"], 3)


class Archives(TestCase):
    def as_folder(self, members):
        for name, data in members.items():
            self.write(f"plain/{name}", data)
        return self.analyze(self.folder / "plain")

    def test_an_archive_is_a_folder(self):
        members = {**RANKS, "train.py": b"pass"}
        want = self.as_folder(members)
        for ending, pack in PACKERS.items():
            for folder in "", "./", "home/läufe/run/":
                with self.subTest(ending, folder=folder):
                    extras = {"__MACOSX/._r0.json": b"\0\5", folder + ".DS_Store": b"\0"}
                    doc = self.analyze(self.write(f"run.{ending}", pack(within(folder, members) | extras)))
                    self.assertEqual((doc.summary, doc["notes"]), (want.summary, want["notes"]))

    def test_a_path_leads_into_it(self):
        path = self.write("runs.zip", zipped({**within("a/", RANKS), "b/r0.json": rank_text()}))
        self.assertRefused(["analyze", path], "subfolders", "runs.zip/a")
        self.assertEqual(self.analyze(f"{path}/a/").summary["kernel_count"], 9)
        self.assertEqual(self.analyze(f"{path}/a/r1.json.gz").summary["kernel_count"], 3)
        self.assertRefused(["slice", f"{path}/a", "--step", "1", "-o", "-"], "takes one trace")
        self.tpa("diff", f"{path}/a/r0.json", f"{path}/b")
        self.tpa("merge", f"{path}/a", "-o", self.folder / "all.json")
        self.assertEqual(self.analyze(self.folder / "all.json").summary["kernel_count"], 9)

    def test_the_files_of_one_recording_find_each_other(self):
        members = {f"41_{name}": text.encode() for name, text in other.rocprof_csv().items()}
        self.assertEqual(self.analyze(self.write("set.tar", tar(members))).tables["kernels"],
                         self.as_folder(members).tables["kernels"])

    def test_names_never_reach_the_disk(self):
        (self.folder / "tmp").mkdir()
        names = "../r0.json", f"{self.folder}/tmp/r1.json"
        for name in names:
            path = self.write("in/run.tar", tar({name: rank_text()}))
            doc = self.analyze(path, env={"TMPDIR": str(self.folder / "tmp")}, cwd=path.parent)
            self.assertEqual(doc.summary["kernel_count"], 3)
        self.assertEqual([path.name for path in self.folder.rglob("*") if path.is_file()], ["run.tar"])

    def test_no_cut_loses_a_rank_silently(self):
        rng = random.Random(5)
        for ending, pack in PACKERS.items():
            packed = pack(RANKS)
            cuts = range(512, len(packed), 512) if ending == "tar" else rng.sample(range(len(packed)), 12)
            for cut in cuts:
                with self.subTest(ending, cut=cut):
                    done = self.tpa("analyze", self.write("cut", packed[:cut]), "--json", status=None)
                    self.assertTrue(done.returncode == 2 or b'"kernel_count": 9' in done.stdout, done.stderr)

    def test_what_cannot_be_read_is_named(self):
        filler = tarfile.TarInfo("big.json")
        filler.size = 1 << 32
        cases = {"is a link": tar({**RANKS, "r3.json": "/etc/passwd"}), "no trace": zipped({"a.txt": b"x"}),
                 "1000 times": gzip.compress(filler.tobuf() + bytes(1 << 20)),
                 "65536 members": gzip.compress(tarfile.TarInfo("a.txt").tobuf() * 65537 + bytes(1024), 1),
                 "4096 bytes": tar({"r0.json": "x" * 5000}),
                 "hidden": tar(within("home/.cache/", RANKS)), "empty zip": zipped({}),
                 "inside an archive": zipped({"run.tar.gz": gzip.compress(tar(RANKS))}),
                 "subfolders": tar({"config.json": b"{}", **within("run/", RANKS)}),
                 "7z archive": b"7z\xbc\xaf\x27\x1c\0\4", "RAR archive": b"Rar!\x1a\7\1\0",
                 "cannot read its member": zipped({"r0.json": rank_text()}).replace(DEFLATE, DEFLATE64),
                 "too much memory": zstd(tar(RANKS)).replace(b"\xfd\0\x58", b"\xfd\0\xa8", 1)}
        for words, data in cases.items():
            self.assertRefused(["analyze", self.write("run.bin", data)], "run.bin", words)
        self.assertRefused(["analyze", "-"], "archive", stdin=tar(RANKS))

    def test_a_member_that_was_not_kept_is_named(self):
        path = self.write("run.tar", tar({**RANKS, "trace": rank_text()}))
        self.assertRefused(["analyze", f"{path}/trace"], "named like a trace")
        self.assertRefused(["analyze", f"{path}/r7.json"], "no such member")

    def test_a_link_that_is_not_read_does_no_harm(self):
        path = self.write("run.tar", tar({**RANKS, "libc.so.6": "/lib/libc.so.6", "wandb/a.json": "/a.json"}))
        self.assertEqual(self.analyze(path).summary["kernel_count"], 9)

    def test_links_lead_to_members(self):
        links = {"all/r0.json": HardLink("./raw/r0.json"), "all/r1.json.gz": "../raw/./r1.json.gz",
                 "all/r2.json.xz": "../last.xz", "last.xz": "raw/r2.json.xz"}
        named_twice = {"./raw/r0.json": HardLink("raw/r0.json")}
        path = self.write("run.tar", tar(within("raw/", RANKS) | links | named_twice))
        self.assertEqual(self.analyze(f"{path}/all").summary, self.as_folder(RANKS).summary)

    def test_links_lead_nowhere_else(self):
        outside = self.write("r0.json", rank_text())
        for target in str(outside), "../r0.json", "r4.json", ".":
            path = self.write("run.tar", tar({**RANKS, "r3.json": target, "r4.json": "r3.json"}))
            self.assertRefused(["analyze", path], "run.tar/r3.json", "is a link")

    def test_tars_that_were_joined_lose_no_rank(self):
        for ending in "tar", "tgz", "tar.zst":
            joined = b"".join(PACKERS[ending]({name: data}) for name, data in RANKS.items())
            self.assertEqual(self.analyze(self.write(f"run.{ending}", joined)).summary["kernel_count"], 9)

    def test_the_config_may_be_in_it(self):
        config = (ROOT / "data" / "example_config.json").read_bytes()
        beside = {"config.json": config, "hf_quant_config.json": b'{"quantization": {"quant_algo": "FP8"}}'}
        for name, data in beside.items():
            folder = self.write(f"plain/{name}", data).parent
        trace = ROOT / "data" / "example_decode.json.gz"
        path = self.write("run.zip", zipped(within("run/", beside | {"t.json.gz": trace.read_bytes()})))
        want = self.analyze(trace, "--model-config", folder).tables["parts"]
        for place in path, f"{path}/run", f"{path}/run/config.json":
            self.assertEqual(self.analyze(path, "--model-config", place).tables["parts"], want)
        self.assertEqual(self.report("model", path).tables, self.report("model", folder).tables)

    def test_a_machine_that_cannot_hold_the_members_is_named(self):
        path = self.write("run.tar", tar({f"r{i}.json": rank_text() for i in range(40)}))
        for kind, words in (resource.RLIMIT_FSIZE, "TMPDIR"), (resource.RLIMIT_NOFILE, "open files"):
            self.assertRefused(["analyze", path], words,
                               preexec_fn=lambda: resource.setrlimit(kind, (30, 30)))

    def test_in_a_folder_it_is_pointed_out(self):
        folder = self.write("all/node0.tar.gz", gzip.compress(tar(RANKS))).parent
        self.assertRefused(["analyze", folder], "Name one", "node0.tar.gz")
        self.write("all/r0.json", rank_text())
        self.assertIn("node0.tar.gz, are opened only when named", " ".join(self.analyze(folder)["notes"]))

    def test_it_is_never_overwritten(self):
        path = self.write("run.json.gz", gzip.compress(tar(RANKS)))
        self.assertRefused(["merge", path, "-o", path, "--force"], "is an input")
        capture = ["--capture", path, "-o", path, "--force"]
        self.assertRefused(["augment", self.write("t.json", rank_text()), *capture], "is an input")
