"""The --to options of tpa project. Own curves at the peaks make each expected time plain arithmetic."""
import random

from builder import Trace, tensor
from decoders import ATTENTION, DENSE_LAYER, GEMM, MLP, REDUCE, SELF_ATTENTION, model, serve
from test_model_config import (BATCH, CONTEXT, DENSE, EXPERT_BYTES, EXPERTS, HIDDEN, LAYERS, MOE_LAYER,
                               VOCABULARY, WEIGHTS, ConfigCase, changed)

ADD = "void at::native::vectorized_elementwise_kernel<4, at::native::CUDAFunctor_add<float>>()"
H100_OVER_H200 = 3350 / 4800  # in bandwidth; their FLOP rates are equal
FAMILIES = "gemm", "memory_bound", "decode_attention", "prefill_attention"
LARGE = tensor(8192, 8192)


class PredictionCase(ConfigCase):
    def predict(self, trace, *flags):
        rows = [f"{gpu},{family},100,10" for gpu in ("h100-sxm", "h200-sxm") for family in FAMILIES]
        curves = self.write("curves.csv", "\n".join(["gpu,family,bandwidth_pct,sharpness", *rows]))
        return self.report("project", trace, "--curves", curves, *flags)

    def served(self, *flags, trace=None):
        return self.predict(trace or serve(DENSE, steps=3), "--model-config", self.config(), *flags)

    def assertScaled(self, row, factor, delta=0.01):
        self.assertAlmostEqual(row["projected_us"] / row["time_us"], factor, delta=delta * factor)


class FromShapes(PredictionCase):
    def test_each_kernel_follows_its_own_limit_and_keeps_its_efficiency(self):
        trace = Trace()
        trace.run_op("aten::mm", GEMM, 5000, LARGE, LARGE)
        trace.run_op("aten::add", ADD, 1000, LARGE, LARGE)
        doc = self.predict(trace, "--to-gpu", "h200-sxm")
        self.assertAlmostEqual(doc.summary["projected_gpu_time_us"], 5000 + 1000 * H100_OVER_H200, delta=1)
        self.assertAlmostEqual(doc.total("assumptions", "share_pct"), 100, delta=0.01)

    def test_another_vendors_library_keeps_half_of_a_slowdown(self):
        def predicted(op, kernel, duration):
            trace = Trace()
            trace.run_op(op, kernel, duration, LARGE, LARGE)
            return self.predict(trace, "--to-gpu", "mi300x").summary["projected_gpu_time_us"]
        for op, kernel, growth in ("aten::mm", GEMM, 2), ("aten::add", ADD, 4):
            self.assertAlmostEqual(predicted(op, kernel, 8000) / predicted(op, kernel, 2000), growth, 2)

    def test_a_kernel_without_shapes_follows_its_runs_that_have_some(self):
        trace = Trace()
        trace.run_op("aten::mm", GEMM, 5000, LARGE, LARGE)
        trace.launch(GEMM, 5000)
        self.assertAlmostEqual(self.predict(trace, "--to-batch", "x2").summary["projected_gpu_time_us"],
                               20_000, delta=1)

    def test_weights_and_the_optimizer_do_not_grow_with_the_batch(self):
        trace, weight = Trace(), tensor(4096, 8192)
        trace.run_op("aten::add", ADD, 300, weight, weight)
        trace.run_op("aten::mm", GEMM, 100, tensor(4, 4096), weight)
        trace.run_op("aten::add", ADD, 10, tensor(4, 8192), tensor(4, 8192))
        with trace.annotation("Optimizer.step#AdamW.step"):
            trace.run_op("aten::add", ADD, 1000, LARGE, LARGE)
        self.assertAlmostEqual(self.predict(trace, "--to-batch", "x4").summary["projected_gpu_time_us"],
                               300 + 100 + 40 + 1000, delta=1)

    def test_a_faster_gpu_may_leave_the_step_host_bound(self):
        trace = Trace()
        for step in range(6):
            with trace.step(step):
                for _ in range(10):
                    trace.run_op("aten::mm", GEMM, 2000, LARGE, LARGE)
                    trace.spend(1400)
                trace.sync_device()
        doc = self.report("project", trace, "--to-gpu", "h200-sxm,b200")
        self.assertEqual([row["host_bound"] for row in doc.rows("scenarios")], [False, True])
        self.assertAlmostEqual(doc.row("scenarios", gpu="b200")["step_us"], 14_000, delta=300)
        self.assertIn("host-bound", self.text("project", trace, "--to-gpu", "b200"))

    def test_a_wait_for_earlier_work_is_not_taken_off_the_hosts_time(self):
        trace = Trace()
        trace.run_op("aten::mm", GEMM, 9000, LARGE, LARGE)
        with trace.step(0):
            trace.sync_device()
            for _ in range(10):
                trace.run_op("aten::mm", GEMM, 2000, LARGE, LARGE)
                trace.spend(1400)
            trace.sync_device()
        row = self.report("project", trace, "--to-gpu", "b200").row("scenarios")
        self.assertIs(row["host_bound"], True)

    def test_a_kernel_that_beats_its_curve_stays_above_the_floor(self):
        curves = self.write("own.csv", "gpu,family,bandwidth_pct,sharpness\n"
                                       "h100-sxm,memory_bound,50,10\nh200-sxm,memory_bound,80,10\n")
        floors = [3 * 2 * 8192 ** 2 / rate for rate in (3350e3, 4800e3)]
        for recorded, predicted in (0.8, 0.8), (1, 1), (1.5, 1.125), (2, 1.25), (4, 2.5):
            trace = Trace()
            trace.run_op("aten::add", ADD, round(recorded * floors[0], 3), LARGE, LARGE)
            summary = self.report("project", trace, "--curves", curves, "--to-gpu", "h200-sxm").summary
            self.assertAlmostEqual(summary["projected_gpu_time_us"], predicted * floors[1], delta=0.1)

    def test_no_kernel_above_its_floor_is_carried_below_the_targets(self):
        rng, gpus = random.Random(32), ["a100-sxm-80", "b200", "gb10", "h100-sxm", "l40s", "rtx4090"]
        for _ in range(12):
            (source, target), (m, n) = rng.sample(gpus, 2), (2 ** rng.randint(0, 13) for _ in range(2))

            def product(duration):
                trace = Trace()
                trace.run_op("aten::mm", GEMM, round(duration, 3), tensor(m, 8192), tensor(8192, 8 * n))
                return trace
            floors = [self.analyze(product(1e6), "--gpu-model", gpu).row("op_shapes")["ideal_us"]
                      for gpu in (source, target)]
            recorded = product(floors[0] * rng.uniform(1.01, 1.5))
            summary = self.report("project", recorded, "--gpu-model", source, "--to-gpu", target).summary
            self.assertGreaterEqual(summary["projected_gpu_time_us"], floors[1] - 0.002)

    def test_more_rows_are_never_faster_whatever_the_curve(self):
        curves = self.write("own.csv", "gpu,family,size,bandwidth_pct\n"
                                       "h100-sxm,gemm,4,50\nh100-sxm,gemm,64,90\n")
        for rows, factor in (4, "x16"), (64, "x0.0625"):
            trace = Trace()
            trace.run_op("aten::mm", GEMM, 200, tensor(rows, 8192), LARGE)
            self.assertCells(self.report("project", trace, "--curves", curves, "--to-batch", factor).summary,
                             projected_gpu_time_us=200)

    def test_data_loading_grows_with_the_batch_unless_it_is_fixed(self):
        trace = Trace()
        for step in range(4):
            with trace.step(step):
                with trace.annotation("enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"):
                    trace.spend(3000)
                trace.run_op("aten::add", ADD, 1000, LARGE, LARGE)
                trace.sync_device()
        for flags, step in [(["--to-batch=x4"], 16_000), (["--to-batch=x0.5"], 2000),
                            (["--to-batch=x4", "--fix=data_loading"], 4000)]:
            self.assertAlmostEqual(self.predict(trace, *flags).summary["projected_step_us"], step, delta=50)

    def test_ranks_are_predicted_together(self):
        for rank in range(2):
            trace = Trace(rank=rank, world_size=2)
            trace.run_op("aten::add", ADD, 1000 * (rank + 1), LARGE, LARGE)
            trace.collective("allreduce", 1 << 20, 1100 - 1000 * rank)
            self.write(f"run/rank{rank}.json", trace)
        summary = self.predict(self.folder / "run", "--to-batch", "x2").summary
        self.assertAlmostEqual(summary["saving_us"], -2000, delta=100)

    def test_a_lone_ranks_waiting_does_not_grow_with_a_slower_link(self):
        def growth(waiting):
            trace = Trace(rank=0, world_size=8)
            trace.run_op("aten::add", ADD, 1000, LARGE, LARGE)
            trace.collective("allreduce", 1 << 24, 2000 + waiting)
            return self.report("project", trace, "--to-gpu", "l40s").summary["saving_us"]
        self.assertLess(growth(0), -5000)
        self.assertAlmostEqual(growth(50_000), growth(0), delta=1)

    def test_a_rank_that_is_picked_from_its_job_is_a_lone_rank(self):
        for rank in 0, 1:
            trace = Trace(rank=rank, world_size=2)
            trace.run_op("aten::add", ADD, 1000 + 50_000 * rank, LARGE, LARGE)
            trace.collective("allreduce", 1 << 24, 52_000 - 50_000 * rank)
            self.write(f"job/{rank}.json", trace)
        picked = self.report("project", self.folder / "job", "--rank", 0, "--to-gpu", "l40s")
        lone = self.report("project", self.folder / "job/0.json", "--to-gpu", "l40s")
        self.assertEqual(picked.summary["saving_us"], lone.summary["saving_us"])

    def test_a_speedup_past_the_floor_is_noted(self):
        trace = Trace()
        trace.run_op("aten::add", ADD, 200, LARGE, LARGE)  # its floor is 120 us
        for factor, is_noted in (1.5, False), (2, True):
            notes = self.report("project", trace, "--speedup", f"op:add={factor}")["notes"]
            self.assertEqual("passes these kernels' floor" in " ".join(notes), is_noted)

    def test_a_fix_and_a_speedup_apply_as_well(self):
        trace = Trace()
        trace.run_op("aten::add", ADD, 1000, LARGE, LARGE)
        attainable = 3 * 2 * 8192 ** 2 / 4800e3
        for flags, time in [(["--speedup", "op:add=2"], 500 * H100_OVER_H200),
                            (["--fix", "below_roofline"], attainable)]:
            summary = self.predict(trace, "--to-gpu", "h200-sxm", *flags).summary
            self.assertAlmostEqual(summary["projected_gpu_time_us"], time, delta=1)

    def test_a_precision_is_not_won_twice(self):
        trace, wide = Trace(), tensor(8192, 8192, dtype="float")
        trace.run_op("aten::mm", "ampere_sgemm_128x64_nn", 30_000, wide, wide)
        self.assertGreater(self.predict(trace, "--fix", "full_precision").summary["saving_us"], 10_000)
        alone = self.predict(trace, "--to-dtype", "bf16").summary["projected_us"]
        fixed = self.predict(trace, "--to-dtype", "bf16", "--fix", "full_precision").summary["projected_us"]
        self.assertEqual(fixed, alone)

    def test_a_mix_of_precisions_is_given_no_name(self):
        trace, wide = Trace(), tensor(8192, 8192, dtype="float")
        trace.run_op("aten::mm", "ampere_sgemm_128x64_nn", 30_000, wide, wide)
        self.assertEqual(self.predict(trace, "--to-batch", "x2").row("scenarios")["dtype"], "fp32")
        trace.run_op("aten::mm", GEMM, 20_000, LARGE, LARGE)
        self.assertIsNone(self.predict(trace, "--to-batch", "x2").row("scenarios")["dtype"])


class FromConfig(PredictionCase):
    def test_the_recorded_settings_change_nothing(self):
        summary = self.served("--to-gpu=h100-sxm", f"--to-batch={BATCH}", "--to-dtype=bf16",
                              "--to-tp=1").summary
        self.assertEqual(summary["projected_step_us"], summary["baseline_step_us"])
        self.assertAlmostEqual(summary["tokens_per_s_per_gpu"], 1e6 * BATCH / summary["baseline_step_us"],
                               delta=0.1)
        self.assertAlmostEqual(summary["projected_itl_us"], summary["baseline_step_us"], delta=20)

    def test_attention_follows_the_batch_the_context_and_the_cache(self):
        for flag, factor in [("--to-batch=32", 4), (f"--to-context={2 * CONTEXT}", 2), ("--to-tp=4", 1 / 4),
                             ("--to-cache-dtype=fp8", 1 / 2)]:
            self.assertScaled(self.served(flag).row("assumptions", work="decode_attention"), factor)
        self.assertScaled(self.served("--to-batch=32").row("assumptions", work="gemm"), 1, delta=0.03)

    def test_a_batch_and_its_factor_agree_on_sampling_after_the_marker(self):
        trace = Trace()
        for _ in range(3):
            serve(DENSE[:-1], trace=trace)
            trace.launch(DENSE[-1].name, 500)
            trace.sync_device()
        recorded, named, scaled = (self.served("--to-batch", batch, trace=trace).summary["projected_step_us"]
                                   for batch in (BATCH, 4 * BATCH, "x4"))
        self.assertEqual(named, scaled)
        self.assertGreater(named - recorded, 3 * 500)

    def test_decode_attention_of_unknown_work_still_grows_with_the_batch(self):
        doc = self.served("--to-batch=x4", trace=serve(DENSE, steps=3, context=None))
        row = doc.row("assumptions", work="no shapes, memory-bound")
        self.assertAlmostEqual(row["time_us"], 3 * LAYERS * 100, delta=50)
        self.assertScaled(row, 4, delta=0.03)
        doc = self.served("--to-batch=x4", "--to-cache-dtype=fp8", trace=serve(DENSE, steps=3, context=None))
        self.assertScaled(doc.row("assumptions", work="no shapes, memory-bound"), 2, delta=0.03)

    def test_uneven_routing_saves_nothing_at_a_large_batch(self):
        curves = self.write("own.csv", "gpu,family,bandwidth_pct,sharpness\nh100-sxm,experts,100,10\n")
        layer = changed(MOE_LAYER, ["experts"], duration=12)  # half of the time for even routing
        doc = self.report("project", serve(model(*[layer] * LAYERS), steps=3), "--curves", curves,
                          "--model-config", self.config(**EXPERTS), "--to-batch", 1024)
        all_experts_us = 3 * LAYERS * EXPERTS["num_local_experts"] * EXPERT_BYTES / 3350e3
        self.assertGreater(doc.row("assumptions", work="experts")["projected_us"], all_experts_us)

    def test_the_states_of_linear_attention_may_not_fit_whatever_the_context(self):
        linear = {"full_attention_interval": 2, "linear_num_key_heads": 16, "linear_key_head_dim": 128,
                  "linear_num_value_heads": 32, "linear_value_head_dim": 128}
        layer = changed(DENSE_LAYER, ["attention"], name="fused_recurrent_gated_delta_rule_kernel")
        trace = serve(model(*[layer, DENSE_LAYER] * (LAYERS // 2)), steps=3, context=None)
        doc = self.report("project", trace, "--model-config", self.config(**linear), "--to-batch", "8,100000")
        self.assertEqual([row["fits"] for row in doc.rows("scenarios")], [None, False])
        self.assertIn("batch 8, TP 1, if that fits", " ".join(doc["headlines"]))
        doc = self.report("project", trace, "--model-config", self.config(**linear), "--to-batch", 100000)
        self.assertGreater(doc.row("scenarios")["least_bytes"], doc.row("scenarios")["usable_bytes"])
        self.assertIn("It does not fit: at least", " ".join(doc["headlines"]))

    def test_the_head_keeps_its_precision(self):
        doc, head = self.served("--to-dtype", "fp8"), HIDDEN * VOCABULARY
        self.assertScaled(doc.row("assumptions", work="gemm"), 0.5)
        self.assertAlmostEqual(doc.row("assumptions", work="gemm")["time_us"],
                               3 * sum(k.duration for k in DENSE if k.name == GEMM and k.part != "lm_head"))
        self.assertEqual(doc.row("scenarios")["weight_bytes"], (WEIGHTS - head) + 2 * 2 * head)

    def test_all_reduces_are_added_resized_and_dropped(self):
        added = self.served("--to-tp", 2).row("assumptions", work="new collectives")["projected_us"]
        self.assertTrue(3 < added / 3 / (2 * LAYERS) < 10, added)
        split = serve(model(*[SELF_ATTENTION + REDUCE + MLP + REDUCE] * LAYERS), steps=3)
        wider, alone = (self.served("--tp", 2, "--to-tp", tp, trace=split) for tp in (8, 1))
        sums = wider.row("assumptions", work="engine_all_reduce")
        self.assertGreater(sums["projected_us"], sums["time_us"])
        self.assertEqual(alone.row("assumptions", work="all_reduce")["projected_us"], 0)

    def test_a_grid_holds_what_each_scenario_gives_alone(self):
        doc = self.served("--to-gpu", "h100-sxm,h200-sxm", "--to-batch", "8,6000")
        self.assertEqual([(row["gpu"], row["batch"], row["fits"]) for row in doc.rows("scenarios")],
                         [("h100-sxm", 8, True), ("h100-sxm", 6000, False),
                          ("h200-sxm", 8, True), ("h200-sxm", 6000, True)])
        self.assertIsNone(doc.summary["projected_step_us"])
        self.assertAlmostEqual(doc.total("assumptions", "share_pct"), 100, delta=0.01)
        for row in doc.rows("scenarios"):
            alone = self.served("--to-gpu", row["gpu"], "--to-batch", int(row["batch"])).summary
            self.assertCells(row, step_us=alone["projected_step_us"], memory_bytes=alone["memory_bytes"])
            self.assertAlmostEqual(row["cache_bytes"] / row["batch"] / row["context"], LAYERS * 4096, delta=8)

    def test_more_work_is_never_much_faster_and_further_is_less_sure(self):
        rng = random.Random(27)
        for gpu in "a100-sxm-80", "b200", "mi355x", "rtx5090":
            sizes = ",".join(str(int(2 ** (power + rng.random()))) for power in range(3, 13, 2))
            for option in "--to-batch", "--to-context":
                rows = self.report("project", serve(DENSE, steps=3), "--model-config", self.config(),
                                   "--to-gpu", gpu, option, sizes).rows("scenarios")
                for smaller, larger in zip(rows, rows[1:]):
                    self.assertGreater(larger["step_us"], 0.98 * smaller["step_us"])
        near, far = self.served("--to-gpu", "h200-sxm,mi300x").rows("scenarios")
        self.assertLess(near["uncertainty_pct"], far["uncertainty_pct"])


class Refusals(PredictionCase):
    def test_unknown_work_names_what_would_give_it(self):
        trace = Trace()
        trace.launch(GEMM, 5000)
        self.assertRefused(["project", trace, "--to-gpu", "b200"], "100%", "record_shapes")
        self.assertRefused(["project", trace, "--to-batch", 4], "x2")
        self.assertRefused(["project", serve(DENSE), "--to-gpu", "b200"], "--model-config", "--capture")
        self.assertRefused(["project", serve(DENSE), "--to-tp", 2], "--model-config")
        slow = [k._replace(duration=2000) if k.name == ATTENTION else k for k in DENSE]
        self.assertRefused(["project", serve(slow, context=None), "--model-config", self.config(),
                            "--to-gpu", "b200"], "--context-length")

    def test_impossible_targets(self):
        for flags, word in [("--to-gpu=b2000", "b200"), ("--to-dtype=fp9", "fp8"), ("--to-batch=0", "x4"),
                            ("--to-batch=x0", "factor"), ("--to-context=4k", "whole number"),
                            ("--to-gpu=b200 --match=gemm", "all kernels"),
                            ("--to-tp=3", "32 heads"), ("--to-cache-dtype=fp64", "fp16"),
                            ("--to-gpu=a100-sxm-80 --to-dtype=fp8", "no fp8 peak"),
                            ("--to-batch=16000000 --to-context=16000000", "more than a day"),
                            ("--to-batch=" + ",".join(map(str, range(1, 300))), "256")]:
            self.assertRefused(["project", serve(DENSE), "--model-config", self.config(), *flags.split()],
                               word)

    def test_a_context_that_attention_is_too_fast_for(self):
        self.assertRefused(["project", serve(DENSE, steps=3, context=None), "--model-config", self.config(),
                            "--context-length", 100_000, "--to-context", 200_000], "check --context-length")

    def test_less_than_one_sequence(self):
        self.assertRefused(["project", serve(DENSE, steps=3), "--model-config", self.config(), "--to-batch",
                            "x0.01"], "less than one sequence")

    def test_a_config_of_another_model(self):
        self.assertRefused(["project", serve(model(*[DENSE_LAYER] * 3)), "--model-config", self.config(),
                            "--to-gpu", "b200"], "does not fit")
