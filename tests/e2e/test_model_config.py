"""FLOPs, bytes and floors from a config.json. The GPU is an H100: 3350 GB/s, and 989.4 TFLOP/s in 16 bits."""
import json
from pathlib import Path
from typing import Any

from builder import Trace, tensor
from decoders import (CACHE_WRITE, DENSE_LAYER, FP8_GEMM, GATHER, GEMM, MLP, MOE, REDUCE, SELF_ATTENTION,
                      Kernel, decode_marker, launch_each, model, serve, training_step)
from support import Report, TestCase

BATCH, CONTEXT, LAYERS = 8, 1000, 4
HIDDEN, WIDTH, VOCABULARY = 4096, 14336, 32000
CONFIG = {"model_type": "llama", "hidden_size": HIDDEN, "intermediate_size": WIDTH, "vocab_size": VOCABULARY,
          "num_hidden_layers": LAYERS, "num_attention_heads": 32, "num_key_value_heads": 8,
          "tie_word_embeddings": False, "torch_dtype": "bfloat16"}
SHAPES = {"qkv_proj": (HIDDEN, 6144), "o_proj": (HIDDEN, HIDDEN), "gate_up_proj": (HIDDEN, 2 * WIDTH),
          "down_proj": (WIDTH, HIDDEN)}
WEIGHTS = LAYERS * sum(rows * columns for rows, columns in SHAPES.values()) + HIDDEN * VOCABULARY
CACHE_BYTES_PER_TOKEN = 2 * 8 * 128 * 2
QUERY_AND_OUTPUT_BYTES = BATCH * 2 * HIDDEN * 2
EXPERTS = {"num_local_experts": 64, "num_experts_per_tok": 2, "moe_intermediate_size": 1024}
LATENT = {"kv_lora_rank": 512, "qk_rope_head_dim": 64, "qk_nope_head_dim": 128, "v_head_dim": 128}
EXPERT_BYTES = 3 * HIDDEN * 1024 * 2
MOE_LAYER = SELF_ATTENTION + MOE
DENSE = model(*[DENSE_LAYER] * LAYERS)


def changed(kernels: list[Kernel], parts: Any, **fields: Any) -> list[Kernel]:
    return [kernel._replace(**fields) if kernel.part in parts else kernel for kernel in kernels]


class ConfigCase(TestCase):
    def config(self, **fields: Any) -> Path:
        return self.write("model/config.json", json.dumps(CONFIG | fields))

    def floors(self, trace: Trace, *flags: Any, **fields: Any) -> Report:
        return self.analyze(trace, "--model-config", self.config(**fields), *flags)


class Floors(ConfigCase):
    def test_projections_agree_with_their_recorded_shapes(self) -> None:
        eager = Trace()
        with eager.annotation(decode_marker(BATCH, CONTEXT)):
            for kernel in DENSE:
                inputs, outputs = SHAPES.get(kernel.part, (HIDDEN, VOCABULARY))
                if kernel.name == GEMM:
                    eager.run_op("aten::mm", GEMM, kernel.duration, tensor(BATCH, inputs),
                                 tensor(inputs, outputs))
                else:
                    eager.launch(kernel.name, kernel.duration)
        recorded, estimated = self.analyze(eager), self.floors(serve(DENSE))
        for part in *SHAPES, "lm_head":
            for column in "flop", "bytes", "ideal_us":
                self.assertEqual(estimated.row("parts", part=part)[column],
                                 recorded.row("parts", part=part)[column])
        self.assertEqual(self.floors(eager).warning_codes, [])
        self.assertIn("recorded shapes", self.floors(eager, intermediate_size=8192)["warnings"][0]["message"])

    def test_the_floor_of_a_step_is_the_sum_of_its_parts(self) -> None:
        doc = self.floors(serve(DENSE, steps=3))
        weights = 2 * WEIGHTS
        cache = LAYERS * BATCH * (CONTEXT + 1) * CACHE_BYTES_PER_TOKEN
        self.assertCells(doc.summary, step_weight_bytes=weights, step_cache_bytes=cache)
        self.assertAlmostEqual(doc.summary["step_floor_us"], doc.total("parts", "ideal_us") / 3, delta=0.01)
        self.assertAlmostEqual(doc.summary["step_floor_us"] / ((weights + cache) / 3350e3), 1, delta=0.01)
        self.assertRegex(doc["headlines"][1],
                         r"^Step .*; attainable 9\d\d us; floor 64\d us "
                         r"\(2.01 GB of weights; 131 MB of cache\)")
        self.assertAddsUp(doc)

    def test_windows_go_by_layer(self) -> None:
        types = ["sliding_attention"] * 3 + ["full_attention"]
        row = self.floors(serve(DENSE), sliding_window=100, layer_types=types).row("parts", part="attention")
        keys = BATCH * (3 * 100 + CONTEXT)
        self.assertCells(row, flop=4 * keys * HIDDEN,
                         bytes=keys * CACHE_BYTES_PER_TOKEN + LAYERS * QUERY_AND_OUTPUT_BYTES)

    def test_a_latent_cache_holds_one_vector_a_token(self) -> None:
        doc = self.floors(serve(DENSE), **LATENT)
        self.assertEqual(doc.summary["step_cache_bytes"], LAYERS * BATCH * (CONTEXT + 1) * 576 * 2)

    def test_unknown_context_is_null_until_it_is_given(self) -> None:
        trace = serve(DENSE, context=None)
        doc = self.floors(trace)
        self.assertCells(doc.row("parts", part="attention"), bytes=None, ideal_us=None)
        self.assertIn("detailed_trace_annotation", " ".join(doc["notes"]))
        self.assertEqual(self.floors(trace, "--context-length", CONTEXT).row("parts", part="attention"),
                         self.floors(serve(DENSE)).row("parts", part="attention"))

    def test_a_kernels_precision_beats_the_configs(self) -> None:
        fp8 = {"quantization_config": {"quant_method": "fp8"}}
        cache = CACHE_WRITE.replace(">", ", (vllm::Fp8KVCacheDataType)1>")
        kernels = changed(changed(DENSE, SHAPES, name=FP8_GEMM), ["kv_cache"], name=cache)
        for trace, fields, bits in ((serve(kernels), {}, 8), (serve(DENSE), fp8, 16),
                                    (serve(changed(DENSE, SHAPES, name="own_gemm")), fp8, 8),
                                    (serve(changed(DENSE, SHAPES, name="own_gemm(int4*)")), {}, 16)):
            doc = self.floors(trace, **fields)
            self.assertEqual([doc.row("parts", part=part)["bits"] for part in ("down_proj", "lm_head")],
                             [bits, 16])
        self.assertEqual(self.floors(serve(kernels)).row("parts", part="attention")["bits"], 8)

    def test_quantised_weights_include_their_scales(self) -> None:
        trace = serve(changed(DENSE, SHAPES, name="own_gemm"))
        weights = {"num_bits": 4, "type": "int", "group_size": 32}
        four_bits = {"config_groups": {"group_0": {"weights": weights}}}
        for quantization, attention, mlp in (
                ({"quant_method": "awq", "bits": 4, "group_size": 64}, 4.3125, 4.3125), (four_bits, 4.5, 4.5),
                ({"quant_method": "mxfp4", "modules_to_not_convert": ["model.layers.*.self_attn"]}, 16, 4.25),
                ({"quant_algo": "NVFP4", "ignore": ["model.layers.0.self_attn*"]}, 4.5, 4.5),
                ({"quant_method": "unheard_of"}, None, None)):
            doc = self.floors(trace, quantization_config=quantization)
            self.assertEqual([doc.row("parts", part=part)["bits"] for part in ("o_proj", "down_proj")],
                             [attention, mlp])
        self.write("model/hf_quant_config.json", '{"quantization": {"quant_algo": "FP8"}}')
        self.assertEqual(self.floors(trace).row("parts", part="down_proj")["bits"], 8)

    def test_the_experts_bytes_are_a_range_whatever_their_time(self) -> None:
        kernels = model(*[MOE_LAYER] * LAYERS)
        row = self.floors(serve(kernels), **EXPERTS).row("parts", part="experts")
        experts = [(row[key] / LAYERS - QUERY_AND_OUTPUT_BYTES) / EXPERT_BYTES
                   for key in ("min_bytes", "bytes", "max_bytes")]
        self.assertEqual([round(count, 2) for count in experts],
                         [2, round(64 * (1 - (62 / 64) ** BATCH), 2), 16])
        self.assertEqual(row["flop"], LAYERS * BATCH * 2 * EXPERT_BYTES)
        quick = self.floors(serve(changed(kernels, ["experts"], duration=20)), **EXPERTS)
        fast = quick.row("parts", part="experts")
        self.assertCells(fast, bytes=row["bytes"], ideal_us=row["ideal_us"], gb_per_s=None,
                         bandwidth_pct=None)
        self.assertAlmostEqual(row["ideal_us"], row["min_bytes"] / 3350e3, delta=0.01)
        self.assertAlmostEqual(fast["possible_bytes"], LAYERS * 60 * 3350e3, delta=1e5)
        self.assertIsNone(row["possible_bytes"])

    def test_tensor_parallelism_shows_in_the_all_reduces(self) -> None:
        split = model(*[SELF_ATTENTION + REDUCE + MLP + REDUCE] * LAYERS)
        for kernels, flags, ways in (split, [], 4), (split, ["--tp", 2], 2), (DENSE, [], 1):
            doc = self.floors(serve(kernels, trace=Trace(rank=0, world_size=4)), *flags)
            self.assertEqual(doc.row("parts", part="down_proj")["flop"],
                             LAYERS * 2 * BATCH * WIDTH * HIDDEN / ways)
        self.assertIn("--tp", self.floors(serve(split))["warnings"][0]["message"])

    def test_a_vision_towers_layers_are_not_the_models(self) -> None:
        tower = changed(DENSE_LAYER, SHAPES, duration=5)
        doc = self.floors(serve(model(*[tower] * 3, *[DENSE_LAYER] * LAYERS)), vision_config={"depth": 3})
        self.assertEqual(doc.warning_codes, [])
        self.assertEqual(doc.summary["step_weight_bytes"], 2 * WEIGHTS)
        self.assertIn("vision tower", " ".join(doc["notes"]))

    def test_an_unknown_key_withholds_floors_in_a_trace(self) -> None:
        doc = self.floors(serve(DENSE), model_type="acme", hidden_act="silu", kv_sharing=2)
        self.assertEqual(doc.warning_codes, ["model_not_understood"])
        self.assertIsNone(doc.summary["step_floor_us"])
        self.assertIsNone(doc.row("parts", part="attention")["ideal_us"])
        self.assertEqual(doc.row("parts", part="down_proj")["flop"], LAYERS * 2 * BATCH * WIDTH * HIDDEN)

    def test_a_config_that_does_not_fit_gives_no_figures(self) -> None:
        for fields, reason in (({"num_hidden_layers": 5}, "5 layers"), (EXPERTS, "experts"),
                               ({"full_attention_interval": 2}, "linear attention"),
                               ({"intermediate_size": 4 * WIDTH}, "gate_up_proj would run at")):
            doc = self.floors(serve(DENSE), **fields)
            self.assertEqual(doc.warning_codes, ["model_mismatch"])
            self.assertIn(reason, doc["warnings"][0]["message"])
            self.assertEqual((doc.summary["step_floor_us"], doc.total("parts", "flop")), (None, 0))
        self.assertEqual(self.floors(launch_each(Trace(), MLP)).warning_codes, ["model_mismatch"])

    def test_ranks_that_warn_alike_print_it_once(self) -> None:
        ranks = [serve(DENSE, trace=Trace(rank=rank, world_size=2)) for rank in range(2)]
        done = self.tpa("analyze", *ranks, "--model-config", self.config(num_hidden_layers=5), "--tp", 1)
        self.assertEqual(done.stderr.count(b"does not fit"), 1)

    def test_steps_of_unknown_size_have_no_floor_beside_others_that_do(self) -> None:
        trace = serve(changed(DENSE, SHAPES, duration=3000), batch=64)
        for _ in range(20):
            with trace.annotation("step[TARGET_VERIFY bs=8]"):
                trace.replay([(kernel.name, kernel.duration) for kernel in DENSE])
                trace.sync_device()
        doc = self.floors(trace)
        self.assertIsNone(doc.summary["step_floor_us"])
        self.assertIn("--batch-tokens", " ".join(doc["notes"]))
        given = self.floors(trace, "--batch-tokens", 24)
        self.assertAlmostEqual(given.summary["step_floor_us"], 600, delta=10)

    def test_training_has_an_mfu_without_shapes(self) -> None:
        tokens, length = 512, 256
        forward, backward = training_step(changed(DENSE, [*SHAPES, "lm_head"], duration=400))
        trace = Trace()
        with trace.step(1):
            trace.launch(GATHER, 9, args={"grid": [tokens, 2, 1]})
            launch_each(trace, forward[1:])
            with trace.autograd_thread(), trace.op("autograd::engine::evaluate_function: CompiledBackward"):
                launch_each(trace, backward)
            trace.sync_device()
        doc = self.floors(trace, "--context-length", length)
        flop = 6 * tokens * WEIGHTS + 3 * LAYERS * 4 * HIDDEN * tokens * length / 2
        self.assertAlmostEqual(doc.summary["mfu_pct"], 100 * flop / 989.4e6 / doc.summary["step_us"],
                               delta=0.05)
        self.assertEqual(doc.row("parts", part="down_proj")["flop"], 6 * tokens * LAYERS * WIDTH * HIDDEN)

    def test_findings_name_a_wide_part_and_a_slow_one(self) -> None:
        narrow = changed(changed(DENSE, SHAPES, name=FP8_GEMM, duration=40), ["attention"], duration=12)
        doc = self.floors(serve(changed(narrow, ["lm_head"], duration=90)))
        self.assertIn("lm_head keeps 16-bit weights", doc.row("findings", kind="wide_weights")["title"])
        self.assertAlmostEqual(doc.row("findings", kind="wide_weights")["recoverable_us"],
                               doc.row("parts", part="lm_head")["ideal_us"] / 2, delta=0.01)
        doc = self.floors(serve(changed(DENSE, ["down_proj"], duration=400)))
        self.assertIn("down_proj", doc.row("findings", kind="part_above_floor")["title"])
        self.assertEqual(doc.rows("findings", kind="wide_weights"), [])


class Reading(ConfigCase):
    def test_parameter_counts_are_the_published_ones(self) -> None:
        gpt2 = {"model_type": "gpt2", "n_layer": 12, "n_embd": 768, "n_head": 12, "vocab_size": 50257,
                "activation_function": "gelu_new"}
        deepseek_v3 = CONFIG | LATENT | {
            "model_type": "deepseek_v3", "hidden_act": "silu", "num_hidden_layers": 61, "hidden_size": 7168,
            "vocab_size": 129280, "num_attention_heads": 128, "q_lora_rank": 1536, "intermediate_size": 18432,
            "first_k_dense_replace": 3, "n_routed_experts": 256, "n_shared_experts": 1,
            "num_experts_per_tok": 8, "moe_intermediate_size": 2048}
        for config, layers, published in ((gpt2, [DENSE_LAYER] * 12, 124e6),
                                          (deepseek_v3, [DENSE_LAYER] * 3 + [MOE_LAYER] * 58, 671e9)):
            slow = [kernel._replace(duration=2000) for kernel in model(*layers)]
            doc = self.analyze(serve(slow), "--model-config", self.write("own.json", json.dumps(config)))
            self.assertAlmostEqual(doc.summary["model_parameters"] / published, 1, delta=0.005)

    def test_a_config_as_people_save_it(self) -> None:
        trace = self.write("trace.json", serve(DENSE))
        clean = self.analyze(trace, "--model-config", self.config().parent).rows("parts")
        nested = {"text_config": CONFIG, "vision_config": {"hidden_size": 7}, "limit": [0, float("inf")]}
        for text in "\ufeff" + json.dumps(CONFIG, indent=2).replace("\n", "\r\n"), json.dumps(nested):
            doc = self.analyze(trace, "--model-config", self.write("own.json", text))
            self.assertEqual(doc.rows("parts"), clean)

    def test_a_bad_config_is_refused_with_its_cause(self) -> None:
        trace = self.write("trace.json", serve(DENSE))
        for content, cause in (('{\n"hidden_size": }', ":2: not valid JSON"), ("[1]", "not a JSON object"),
                               (json.dumps(CONFIG).encode("utf-16"), "UTF-16"), ("", "not valid JSON"),
                               (json.dumps(CONFIG | {"vocab_size": None}), "no vocab_size"),
                               (json.dumps(CONFIG | {"hidden_size": "4096"}), "hidden_size must be"),
                               (json.dumps(CONFIG | {"num_hidden_layers": 10**6}), "limit"),
                               (json.dumps(CONFIG | {"num_experts": 8}), "num_experts_per_tok")):
            path = self.write("bad.json", content)
            self.assertRefused(["analyze", trace, "--model-config", path], "bad.json", cause)
        self.assertRefused(["analyze", trace, "--model-config", self.folder], "config.json")
