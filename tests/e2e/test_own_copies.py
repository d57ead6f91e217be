"""The traces that tpa wrote into a run's folder are no further ranks, and displace no recording."""
import other_profilers as other
from loops import STEP_TIME, loop
from support import TestCase


class OwnCopies(TestCase):
    def ranks(self) -> list:
        return [self.write(f"run/rank{rank}.json", loop(rank=rank, world_size=2)) for rank in range(2)]

    def add_copies(self, trace, *filters) -> None:
        """Their names sort before the recordings'."""
        self.tpa("merge", trace.parent, "-o", trace.parent / "0-merged.json.gz")
        self.tpa("slice", trace, *filters, "-o", trace.parent / "0-cut.json")
        self.tpa("augment", trace, "-o", trace.parent / "0-augmented.json")

    def test_a_folder_gives_the_same_with_them(self) -> None:
        for trace, *filters in ((self.ranks()[0], "--step", 1),
                                (self.write("nsys/a.sqlite", other.nsys()), "--match", "gemm"),
                                (self.write("jax/a.trace.json", other.jax()), "--match", "gemm")):
            with self.subTest(trace.parent.name):
                want = self.analyze(trace.parent)
                for _ in range(2):
                    self.add_copies(trace, *filters)
                got = self.analyze(trace.parent, "--strict")
                self.assertEqual((got.summary, got.tables), (want.summary, want.tables))
                self.assertIn("0-augmented.json, 0-cut.json, 0-merged.json.gz", " ".join(got["notes"]))
                globbed = self.analyze(*sorted(trace.parent.iterdir()))
                self.assertEqual(globbed.summary["gpu_time_us"], want.summary["gpu_time_us"])

    def test_they_stand_in_for_originals_that_are_gone(self) -> None:
        ranks = self.ranks()
        self.add_copies(ranks[0], "--step", 1)
        for gone in [ranks[0]], [ranks[1], ranks[0].parent / "0-augmented.json"]:
            for path in gone:
                path.unlink()
            self.assertEqual(self.analyze(ranks[0].parent, "--strict").sums("ranks", "rank"),
                             {0: 4 * STEP_TIME, 1: 4 * STEP_TIME})
