"""tpa model: what is read from a config. Expected figures are worked out from each family's matrices."""
import json
import random
from typing import Any

from support import TestCase

HIDDEN, WIDTH, VOCABULARY, LAYERS = 1024, 4096, 1000, 4
BASE = {"model_type": "llama", "hidden_size": HIDDEN, "intermediate_size": WIDTH, "vocab_size": VOCABULARY,
        "num_hidden_layers": LAYERS, "num_attention_heads": 8, "num_key_value_heads": 2, "hidden_act": "silu"}
ATTENTION, MLP, TABLE = HIDDEN * 128 * (8 + 2 + 2 + 8), 3 * HIDDEN * WIDTH, HIDDEN * VOCABULARY
EXPERTS = {"n_routed_experts": 8, "num_experts_per_tok": 2, "moe_intermediate_size": 256,
           "n_shared_experts": 1, "first_k_dense_replace": 1}
LATENT = {"kv_lora_rank": 256, "q_lora_rank": 512, "qk_rope_head_dim": 64, "qk_nope_head_dim": 64,
          "v_head_dim": 128}
INDEXER = {"index_topk": 100, "index_n_heads": 4, "index_head_dim": 32}
CONTEXT = 1280


class ModelCase(TestCase):
    def read(self, *flags: Any, base: Any = BASE, **fields: Any) -> dict[str, Any]:
        path = self.write("model/config.json", json.dumps(base | fields))
        return json.loads(self.tpa("model", path, "--json", "--context-length", CONTEXT, *flags).stdout)

    def summary(self, *flags: Any, **fields: Any) -> dict[str, Any]:
        return self.read(*flags, **fields)["summary"]

    def parts(self, column: str, *flags: Any, **fields: Any) -> dict[str, list[Any]]:
        found: dict[str, list[Any]] = {}
        for row in self.read(*flags, **fields)["tables"]["model_parts"]:
            found.setdefault(row["part"], []).append(row[column])
        return {part: sorted(values) for part, values in found.items()}


class Families(ModelCase):
    def test_a_decode_step(self) -> None:
        flags = "--gpu-model", "h100-sxm", "--batch-tokens", 3, "--tp", 2
        summary = self.summary(*flags)
        self.assertCells(summary, model_parameters=LAYERS * (ATTENTION + MLP) + 2 * TABLE,
                         step_weight_bytes=LAYERS * (ATTENTION + MLP) + TABLE,
                         step_cache_bytes=3 * LAYERS * (CONTEXT + 1) * 256 * 2)
        traffic = sum(sum(filter(None, values)) for values in self.parts("bytes", *flags).values())
        self.assertAlmostEqual(summary["step_floor_us"], traffic / 3350e3, delta=0.02)
        tuned = sum(sum(values) for values in self.parts("attainable_us", *flags).values())
        self.assertAlmostEqual(summary["step_attainable_us"], tuned, delta=0.05)
        self.assertGreater(summary["step_attainable_us"], summary["step_floor_us"])
        self.assertIn("communication", self.parts("count", *flags))
        self.assertCells(self.summary(), step_floor_us=None, step_attainable_us=None)
        self.assertRefused(["model", self.folder / "model", "--tp", 3], "8 heads")

    def test_a_model_that_does_not_fit_says_so(self) -> None:
        flags = "--gpu-model", "h100-sxm", "--batch-tokens"
        weights, sequence = 2 * (LAYERS * (ATTENTION + MLP) + 2 * TABLE), LAYERS * CONTEXT * 1024
        self.assertCells(self.summary(*flags, 3), memory_bytes=weights + 3 * sequence, fits=True)
        doc = self.read(*flags, 100_000)
        self.assertIs(doc["summary"]["fits"], False)
        self.assertIn("It does not fit", " ".join(doc["headlines"]))
        self.assertIsNone(self.summary()["fits"])

    def test_windowed_layers_have_heads_of_their_own(self) -> None:
        own_keys = {"hybrid_layer_pattern": [0, 1, 1, 1], "swa_num_key_value_heads": 4}
        nested_keys = {"layer_types": ["full_attention"] + ["sliding_attention"] * 3,
                       "attention_other_setting": {"num_attention_groups": 4}}
        for fields in own_keys, nested_keys:
            self.assertEqual(self.summary(sliding_window=128, **fields)["step_cache_bytes"],
                             256 * 2 * (2 * (CONTEXT + 1) + 3 * 4 * 129))

    def test_an_indexer_bounds_what_attention_reads(self) -> None:
        dense = self.summary(**LATENT)
        sparse = self.summary(**LATENT, **INDEXER, indexer_types=["full", "shared"] * 2)
        self.assertEqual(sparse["step_cache_bytes"], LAYERS * 101 * 320 * 2 + 2 * CONTEXT * 32)
        self.assertEqual(sparse["model_parameters"] - dense["model_parameters"],
                         2 * (512 * 4 * 32 + HIDDEN * (32 + 4)))

    def test_compressed_attention(self) -> None:
        fields = INDEXER | {"model_type": "deepseek_v4", "num_key_value_heads": 1, "head_dim": 256,
                            "q_lora_rank": 512, "o_lora_rank": 64, "o_groups": 2, "sliding_window": 16,
                            "compress_ratios": [0, 4, 128, 0, 0]}
        keys = LAYERS * 17 + 100 + CONTEXT / 128
        self.assertEqual(self.summary(**fields)["step_cache_bytes"], keys * 256 * 2 + CONTEXT / 4 * 32)
        self.assertEqual(self.parts("weight_bytes", **fields)["o_proj"],
                         [2 * LAYERS * 64 * (8 * 256 + 2 * HIDDEN)])
        bits = self.parts("bits", **fields, **EXPERTS, expert_dtype="fp4")
        self.assertEqual((bits["experts"], bits["shared_experts"]), ([4.25], [16]))

    def test_gemma(self) -> None:
        gemma3 = {"model_type": "gemma3_text", "hidden_size": 2560, "intermediate_size": 10240,
                  "num_hidden_layers": 34, "sliding_window": 1024}
        self.assertAlmostEqual(self.summary(base={"text_config": gemma3})["model_parameters"], 3.88e9,
                               delta=0.005e9)
        gemma4 = self.summary(model_type="gemma4_text", head_dim=128, global_head_dim=256, sliding_window=8,
                              num_global_key_value_heads=1, attention_k_eq_v=True, num_experts=8,
                              top_k_experts=2, moe_intermediate_size=256,
                              layer_types=["sliding_attention"] * 3 + ["full_attention"])
        shared = 3 * ATTENTION + HIDDEN * 256 * (8 + 1 + 8) + LAYERS * (MLP + 8 * HIDDEN) + TABLE
        self.assertCells(gemma4, model_parameters=shared + LAYERS * 8 * 3 * HIDDEN * 256,
                         active_parameters=shared + LAYERS * 2 * 3 * HIDDEN * 256)

    def test_single_blocks_by_letter_or_by_name(self) -> None:
        fields = EXPERTS | {"model_type": "nemotron_h", "moe_latent_size": 128, "mamba_num_heads": 4,
                            "mamba_head_dim": 64, "ssm_state_size": 16, "n_groups": 2,
                            "mamba_ssm_cache_dtype": "float32", "num_hidden_layers": None}
        lettered = self.summary(**fields, hybrid_override_pattern="ME*-")
        self.assertEqual(self.summary(**fields, layers_block_type=["mamba", "moe", "attention", "mlp"]),
                         lettered)
        mamba = HIDDEN * (2 * (2 * 16 + 256 + 4) + 256)
        experts = 8 * 2 * 128 * 256 + HIDDEN * (8 + 2 * 256 + 2 * 128)
        self.assertCells(lettered, layer_count=2, step_cache_bytes=2 * 256 * 16 * 4 + (CONTEXT + 1) * 512 * 2,
                         model_parameters=mamba + experts + ATTENTION + 2 * HIDDEN * WIDTH + 2 * TABLE)

    def test_searched_blocks(self) -> None:
        whole = {"attention": {"n_heads_in_group": 4}, "ffn": {"ffn_mult": 6}}
        narrow = {"attention": {"no_op": True}, "ffn": {"ffn_mult": 1.0}}
        summary = self.summary(model_type="nemotron-nas", intermediate_size=None, num_key_value_heads=None,
                               block_configs=[whole, narrow, whole, narrow])
        self.assertCells(summary, layer_count=2,
                         model_parameters=2 * (ATTENTION + MLP + 3 * HIDDEN * 768) + 2 * TABLE)

    def test_heads_by_layer_and_blocks_of_keys(self) -> None:
        wider = self.summary(model_type="laguna", num_attention_heads_per_layer=[8, 16, 16, 8])
        self.assertEqual(wider["model_parameters"] - self.summary()["model_parameters"],
                         2 * 2 * HIDDEN * 8 * 128)
        blocks = {"sparse_topk_blocks": 2, "sparse_block_size": 64, "sparse_index_dim": 32,
                  "sparse_num_index_heads": 2, "sparse_attention_freq": [0, 1, 1, 1]}
        sparse = self.summary(model_type="minimax_m3", sparse_attention_config=blocks)
        self.assertEqual(sparse["step_cache_bytes"], 1024 * (CONTEXT + 1 + 3 * 129) + 3 * CONTEXT * 32)

    def test_a_family_may_imply_its_gate(self) -> None:
        self.assertEqual(self.summary(model_type="step3p7", hidden_act=None)["model_parameters"],
                         self.summary()["model_parameters"])


class Precisions(ModelCase):
    def bits(self, quantization: Any, *parts: str, **fields: Any) -> list[list[float]]:
        found = self.parts("bits", quantization_config=quantization, **(EXPERTS | fields))
        return [found[part] for part in parts]

    def test_exclusions_however_they_are_spelt(self) -> None:
        parts = "o_proj", "down_proj", "experts", "shared_experts"
        for names, expected in (
                (["lm_head", "model.visual*", "mtp.layers.0*", "*.mlp.gate", "*shared_expert_gate"],
                 [[8], [8], [8], [8]]),
                (["re:.*self_attn.*", r"re:.*mlp\.(gate|up|gate_up|down)_proj.*"], [[16], [16], [8], [8]]),
                (["model.layers.0*", "*shared_experts*"], [[8, 16], [16], [8], [16]]),
                ([r"re:model\.layers\.[1-2]\.mlp\.experts\.\d+\..*"], [[8], [8], [8, 16], [8]])):
            self.assertEqual(self.bits({"quant_method": "fp8", "ignore": names}, *parts), expected, names)

    def test_one_latent_projection_or_linear_attention_is_left_plain(self) -> None:
        def weight_bytes(*names: str, **fields: Any) -> float:
            quantization = {"quant_method": "fp8", "ignore": names}
            return self.summary(quantization_config=quantization, **fields)["step_weight_bytes"]

        self.assertEqual(weight_bytes("*.kv_b_proj", **LATENT) - weight_bytes(**LATENT),
                         LAYERS * 256 * 8 * (64 + 128))
        linear = {"full_attention_interval": 2, "linear_num_key_heads": 1, "linear_key_head_dim": 8,
                  "linear_num_value_heads": 2, "linear_value_head_dim": 8}
        self.assertEqual(weight_bytes("*linear_attn*", **linear) - weight_bytes(**linear),
                         2 * HIDDEN * (2 * (8 + 16 + 2) + 16))

    def test_weights_are_widened_on_a_gpu_that_lacks_their_type(self) -> None:
        flags = "--gpu-model", "a100-sxm-80", "--batch-tokens", 4096
        narrow = self.parts("ideal_us", *flags, quantization_config={"quant_method": "fp8"})
        self.assertEqual(narrow["down_proj"], self.parts("ideal_us", *flags)["down_proj"])

    def test_latent_attention_fills_the_matrix_units(self) -> None:
        flags = "--gpu-model", "h100-sxm", "--batch-tokens", 2048
        fields = LATENT | {"num_attention_heads": 128}
        (ideal,), (attainable,) = (self.parts(column, *flags, **fields)["attention"]
                                   for column in ("ideal_us", "attainable_us"))
        self.assertTrue(1 < attainable / ideal < 2.1, attainable / ideal)

    def test_modules_of_different_widths(self) -> None:
        fp8, int4 = {"num_bits": 8, "type": "float"}, {"num_bits": 4, "type": "int", "group_size": 128}
        groups = {"config_groups": {
            "narrow": {"targets": ["re:.*mlp.experts.*"], "weights": int4, "input_activations": fp8},
            "rest": {"targets": ["Linear"], "weights": fp8, "input_activations": fp8}}}
        for quantization in groups, {"quant_method": "w4afp8"}:
            self.assertEqual(self.bits(quantization, "o_proj", "shared_experts", "experts", "lm_head"),
                             [[8], [8], [4.125], [16]])
            dtypes = self.parts("dtype", quantization_config=quantization, **EXPERTS)
            self.assertEqual(dtypes["experts"], ["fp8"])
        mixed = {"quant_algo": "MIXED_PRECISION", "quantized_layers": {
            "lm_head": {"quant_algo": "W4A16_NVFP4"},
            "model.layers.2.self_attn.o_proj": {"quant_algo": "FP8"}}}
        self.assertEqual(self.bits(mixed, "o_proj", "lm_head", "experts"), [[8, 16], [4.5], [16]])
        self.assertEqual(self.parts("dtype", quantization_config=mixed)["lm_head"], ["bf16"])

    def test_an_mlp_beside_the_experts_does_not_hold_them(self) -> None:
        for names in ["model.layers.*.mlp*"], ["*.mlp.up_proj", "*.mlp.down_proj"]:
            self.assertEqual(self.bits({"quant_algo": "NVFP4", "exclude_modules": names}, "experts",
                                       "shared_experts", model_type="gemma4_text"), [[4.5], [16]])

    def test_an_fp8_checkpoint_whose_experts_were_quantised_anew(self) -> None:
        listed = {f"layers.{n}.ffn.experts": {"quant_algo": "NVFP4"} for n in range(LAYERS)}
        self.write("model/hf_quant_config.json", json.dumps({"quantization": {
            "quant_algo": "MIXED_PRECISION", "exclude_modules": ["*.attn.*"], "quantized_layers": listed}}))
        bits = self.bits({"quant_method": "fp8"}, "experts", "o_proj", "lm_head", expert_dtype="fp4")
        self.assertEqual(bits, [[4.5], [8], [16]])


class FailingClosed(ModelCase):
    def test_an_unknown_family_with_known_keys_is_read(self) -> None:
        doc = self.read(model_type="acme", rope_theta=1e4, acme_dropout=0.1, kv_sharing=None, use_mod=False,
                        tie_word_embeddings=False)
        self.assertEqual((doc["warnings"], doc["summary"] | {"model_type": "llama"}), ([], self.summary()))

    def test_an_unknown_key_withholds_what_it_could_change(self) -> None:
        for fields, named, withheld, kept in (
                ({"kv_sharing_pattern": [0, 1]}, "kv_sharing_pattern", "attention", "down_proj"),
                ({"ffn_branches": 2}, "ffn_branches", "down_proj", "attention"),
                ({"hidden_act": None}, "hidden_act", "down_proj", "attention"),
                ({"layer_types": ["conv"] * LAYERS}, "conv", "qkv_proj", "lm_head"),
                ({"loops": 2}, "loops", "lm_head", None)):
            doc = self.read("--gpu-model", "l4", model_type="acme", **fields)
            self.assertIn(named, doc["warnings"][0]["message"])
            self.assertCells(doc["summary"], model_parameters=None, step_floor_us=None)
            floors = {row["part"]: row["ideal_us"] for row in doc["tables"]["model_parts"]}
            self.assertIsNone(floors[withheld])
            self.assertTrue(not kept or floors[kept])

    def test_any_value_under_any_key_is_read_or_refused(self) -> None:
        rng = random.Random(1)
        keys = [*BASE, *EXPERTS, *LATENT, *INDEXER, "layer_types", "block_configs", "compress_ratios",
                "hybrid_override_pattern", "sliding_window", "sliding_window_pattern", "moe_layers",
                "moe_layer_freq", "quantization_config", "vision_config", "index_topk_freq"]
        values = [0, -1, 0.5, 3, 1e30, "", "E", "M*", None, True, [], [[]], [2, 2], ["x"], {}, {"depth": 2},
                  [{"attention": {}, "ffn": {}}], {"config_groups": []}, {"ignore": ["re:((a|", "9*", 3]}]
        for _ in range(150):
            fields = BASE | {key: rng.choice(values) for key in rng.sample(keys, 3)}
            done = self.tpa("model", self.write("odd.json", json.dumps(fields)), "--context-length", 9,
                            status=None)
            self.assertIn(done.returncode, (0, 2), fields)


class Files(ModelCase):
    def test_a_hugging_face_cache_folder(self) -> None:
        cache = self.folder / "models--acme--small"

        def layers() -> int:
            return json.loads(self.tpa("model", cache, "--json").stdout)["summary"]["layer_count"]

        self.write("models--acme--small/snapshots/aaa/config.json", json.dumps(BASE))
        self.assertEqual(layers(), LAYERS)
        newer = self.write("models--acme--small/snapshots/bbb/config.json",
                           json.dumps(BASE | {"num_hidden_layers": 7}))
        self.assertRefused(["model", cache], "2 snapshots")
        self.write("models--acme--small/refs/main", "bbb\n")
        self.assertEqual(layers(), 7)
        self.assertRefused(["model", cache, "-o", newer, "--force"], "config.json")
        self.assertEqual(layers(), 7)
