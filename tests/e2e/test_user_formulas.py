"""--formulas: a user's own FLOPs and bytes."""
import random
from contextlib import suppress

from builder import ELEMENTWISE, GEMM, Input, Trace, scalar, tensor
from support import Report, TestCase

OP = "acme::fused_mlp"
H100_BF16_TFLOPS, H100_FP8_TFLOPS, H100_FP32_TFLOPS = 989.4, 1978.9, 66.9


def custom(*inputs: Input) -> Trace:
    trace = Trace()
    trace.run_op(OP, "acme_kernel", 100, *(inputs or (tensor(512, 1024), tensor(1024, 4096), scalar(3))))
    return trace


class UserFormulas(TestCase):
    def with_rows(self, trace: Trace, rows: str, header: str = "op,flop,bytes") -> Report:
        return self.analyze(trace, "--formulas", self.write("formulas.csv", f"{header}\n{rows}\n"))

    def test_each_function_reads_the_inputs(self) -> None:
        doc = self.with_rows(custom(), f'{OP},"2 * elements(0) * dim(1, -1) * value(2)",bytes(0) + bytes(1)')
        self.assertCells(doc.row("op_shapes"), flop=2 * 512 * 1024 * 4096 * 3, basis="user", dtype="bf16",
                         bytes=2 * (512 * 1024 + 1024 * 4096))

    def test_arithmetic_is_in_reals(self) -> None:
        for expression, value in {"1/2*dim(0,0)": 256, "3--2": 5, "min(dim(0, 1), 7) * 1e3": 7000,
                                  "iif(value(2) >= 3, 10, 20)": 10, "4000000000 * 2000000000 / 8": 1e18,
                                  "coalesce(value(0), 9)": 9, "ceil(dim(0, 0) / 100)": 6}.items():
            with self.subTest(expression):
                self.assertCells(self.with_rows(custom(), f"{OP},{expression},").row("op_shapes"),
                                 flop=value, bytes=None)

    def test_a_remainder_is_real_and_binds_like_a_product(self) -> None:
        cases = {"7.5%2*10": 15, "iif(7.5 % 2 = 1.5, 3, 4)": 3, "9 - -7.5%-2 * 2": 12,
                 "dim(0,0)%max(5,7%4)": 2}
        choose = random.Random(1).choice

        def expression(depth: int) -> str:
            if not depth:
                return choose(["7.5", "2", "3.25", "11", "0.75"])
            text = f"{expression(depth - 1)}{choose(['+', '*', '%', ' % '])}{expression(depth - 1)}"
            return choose([text, f"({text})"])

        while len(cases) < 30:
            text = f"65536 * (1 + {expression(3)})"
            with suppress(ZeroDivisionError):
                cases[text] = eval(text)
        for text, value in cases.items():
            with self.subTest(text):
                self.assertAlmostEqual(self.with_rows(custom(), f"{OP},{text},").row("op_shapes")["flop"],
                                       value, delta=0.5)

    def test_a_spreadsheets_file_gives_the_same(self) -> None:
        text = f"\ufeffMy ops\r\n\r\nBytes;OP;Flop\r\nbytes(0);{OP};DIM(1; 0)\u00a0* dim(1, 1)\r\n"
        doc = self.analyze(custom(), "--formulas", self.write("formulas.csv", text))
        self.assertCells(doc.row("op_shapes"), flop=1024 * 4096, bytes=2 * 512 * 1024)

    def test_the_peak_follows_the_arithmetic_unless_it_is_given(self) -> None:
        for row, peak in {"1e10,,,": H100_BF16_TFLOPS, "elements(0),,,": H100_FP32_TFLOPS,
                          "elements(0),,fp8,matrix": H100_FP8_TFLOPS,
                          "1e9,,,vector": H100_FP32_TFLOPS}.items():
            with self.subTest(row):
                doc = self.with_rows(custom(), f"{OP},{row}", "op,flop,bytes,dtype,unit")
                self.assertEqual(doc.row("ceilings")["peak_tflop_per_s"], peak)

    def test_it_stands_for_the_ops_inside_and_beats_a_built_in_formula(self) -> None:
        trace = Trace()
        with trace.op(OP, tensor(8, 4)):
            trace.run_op("aten::mm", GEMM, 30, tensor(8, 4), tensor(4, 2))
            trace.run_op("aten::relu", ELEMENTWISE, 10, tensor(8, 2))
        trace.run_op("aten::relu", ELEMENTWISE, 10, tensor(8, 2))
        doc = self.with_rows(trace, "fused_mlp,1000,\naten::relu$,7,")
        self.assertEqual(doc.sums("op_shapes", "name", "flop"), {OP: 1000, "aten::relu": 7})
        self.assertEqual(doc.summary["flop"], 1007)

    def test_the_first_file_wins(self) -> None:
        first, second = (self.write(f"{n}.csv", f"op,flop\n{OP},{n}\n") for n in (1, 2))
        self.assertEqual(self.analyze(custom(), "--formulas", first, "--formulas", second).summary["flop"], 1)

    def test_a_formula_that_does_not_fit_gives_no_figure_and_a_note(self) -> None:
        for expression, cause in {"elements(5)": "no input 5", "dim(0, 2)": "no axis 2", "1/0": "zero",
                                  "value(0)": "does not record", "0 - 5": "negative"}.items():
            with self.subTest(expression):
                doc = self.with_rows(custom(), f"{OP},{expression},")
                self.assertIsNone(doc.summary["flop"])
                self.assertRegex(" ".join(doc["notes"]), f"formulas.csv, line 2 .*{OP}: flop: .*{cause}")

    def test_a_row_that_matches_nothing_is_named(self) -> None:
        notes = self.with_rows(custom(), "typo,1,1")["notes"]
        self.assertIn("line 2 is the formula of no op", " ".join(notes))

    def test_anything_but_arithmetic_is_refused_with_its_line(self) -> None:
        for row, cause in {"x,numel(0),": "'numel' is unknown", "x,(select 1),": "'select' is unknown",
                           "x,1;2,": "';' is not arithmetic", "x,'a',": "not arithmetic", "x,2**3,": "pow(",
                           "x,2 *,": "syntax error", "x,1) + (2,": "parentheses", "x,dim(0),": "arguments",
                           'x,"0,5",': "comma", "x,,": "neither", ",1,": "no op",
                           "[,1,": "bad regular expression"}.items():
            with self.subTest(row):
                path = self.write("formulas.csv", f"op,flop,bytes\nfine,1,1\n{row}\n")
                self.assertRefused(["analyze", custom(), "--formulas", path], "formulas.csv, line 3", cause)

    def test_a_misspelt_heading_is_refused(self) -> None:
        path = self.write("formulas.csv", "op,flops,bytes\nx,1,1\n")
        self.assertRefused(["analyze", custom(), "--formulas", path], "'flops'", "'flop'")

    def test_ranks_share_the_formulas(self) -> None:
        for rank in range(4):
            trace = Trace(rank=rank, world_size=4)
            for size in range(1, 51):
                trace.run_op(OP, "acme_kernel", 5, tensor(size + 100 * rank))
            self.write(f"run/rank{rank}.json", trace)
        path = self.write("formulas.csv", f"op,flop\n{OP},elements(0)\n")
        doc = self.analyze(self.folder / "run", "--formulas", path, "--threads", 4)
        self.assertEqual(doc.summary["flop"], 4 * 1275 + 50 * 600)
