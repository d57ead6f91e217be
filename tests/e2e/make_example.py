#!/usr/bin/env python3
"""Writes the synthetic example traces into a folder: make_example.py [FOLDER]

One of eight data-parallel H100s trains a small transformer. Nothing was measured: a duration is the
op's work over an assumed share of the datasheet's peak. In the slow partner, attention has fallen
back from FlashAttention to the memory-efficient kernels.
"""
import math
import random
import sys
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from builder import ABSENT, Input, Trace, scalar, tensor

BATCH, LENGTH, WIDTH, HEADS, HIDDEN, VOCABULARY, LAYERS = 8, 2048, 2048, 16, 8192, 32768, 4
TOKENS = BATCH * LENGTH
STEPS = range(3, 7)
WORLD_SIZE, COLLECTIVE_STREAM = 8, 20
FLOP_PER_US, BYTES_PER_US, BUS_BYTES_PER_US, PAGEABLE_BYTES_PER_US = 989.4e6, 3.35e6, 330e3, 9e3
LAYER_PARAMETERS = 4 * WIDTH * WIDTH + 2 * WIDTH * HIDDEN
PARAMETER_GROUPS = [VOCABULARY * WIDTH] * 2 + [LAYER_PARAMETERS] * LAYERS
ACTIVATION = tensor(BATCH, LENGTH, WIDTH)

NATIVE = "void at::native::"
LOCAL = NATIVE + "(anonymous namespace)::"
GEMM = ("sm90_xmma_gemm_bf16bf16_bf16f32_f32_{}_n_tilesize128x256x64_warpgroupsize2x1x1"
        "_execute_segment_k_off_kernel__5x_cublas")
ELEMENTWISE = NATIVE + "vectorized_elementwise_kernel<8, at::native::{0}, std::array<char*, 3ul> >(int)"
FLASH = ("void pytorch_flash::flash_{0}<Flash_{1}_kernel_traits<128, 128, 64, 4, cutlass::bfloat16_t>, false,"
         " true>(pytorch_flash::Flash_{1}_params)")
EFFICIENT = ("fmha_cutlass{}_bf16_aligned_{}_sm80(PyTorchMemEffAttention::Attention{}Kernel"
             "<cutlass::bfloat16_t, cutlass::arch::Sm80, true>::Params)")
SOFTMAX = LOCAL + "cunn_SoftMax{0}<8, c10::BFloat16, float, c10::BFloat16, LogSoftMax{0}Epilogue>(int)"
NLL = LOCAL + "nll_loss_{}_reduce_cuda_kernel_2d<c10::BFloat16, float, long>(long, long)"
ADAM = LOCAL + "multi_tensor_apply_kernel<FusedAdamMathFunctor<c10::BFloat16, 4> >(double, double)"


def streaming(size, share=0.85):
    return 2 + size / (share * BYTES_PER_US)


def size_of(operand):
    return 2 * math.prod(operand.dims)


class Training:
    """The forward pass leaves a tape of functions, which the backward pass runs in reverse."""

    def __init__(self, flash):
        self.trace = Trace(rank=0, world_size=WORLD_SIZE)
        self.flash = flash
        self.random = random.Random(1)
        self.tape, self.instances = [], Counter()
        self.allocated, self.address = 8 * sum(PARAMETER_GROUPS), 0x7F0000000000

    def jitter(self, duration, spread=0.01):
        return round(duration * (1 + spread * (2 * self.random.random() - 1)), 3)

    def launch(self, kernel, duration, blocks=4096, threads=128, occupancy=100):
        self.trace.spend(self.jitter(9, 0.3))
        args = {"registers per thread": 32 if occupancy > 50 else 168, "grid": [blocks, 1, 1],
                "block": [threads, 1, 1], "blocks per SM": round(blocks / 132, 3),
                "est. achieved occupancy %": occupancy}
        self.trace.launch(kernel, self.jitter(duration), args=args)

    @contextmanager
    def module(self, kind, source):
        self.instances[kind] += 1
        with self.trace.module(f"{kind}_{self.instances[kind] - 1}"), self.trace.frame(source):
            self.trace.spend(self.jitter(12, 0.3))
            yield

    @contextmanager
    def differentiable(self, name, inputs, node, gradient, result_size):
        """An op whose result lives until `gradient` has run."""
        self.address += result_size
        address = self.address

        def run_backward():
            with self.trace.backward(forward, node):
                gradient()
                self.allocated -= result_size
                self.trace.memory(-result_size, self.allocated, address)

        with self.trace.op(name, *inputs) as forward:
            self.allocated += result_size
            self.trace.memory(result_size, self.allocated, address)
            yield
        self.tape.append(run_backward)

    def op(self, name, inputs, kernel, duration):
        with self.trace.op(name, *inputs):
            self.launch(kernel, duration)

    def multiply(self, layout, m, k, n):
        self.launch(GEMM.format(layout), 2 * m * k * n / (0.7 * FLOP_PER_US), 132, 384, 19)

    def linear(self, inputs, outputs):
        def gradient():
            for layout, m, k, n in ("nn", TOKENS, outputs, inputs), ("nt", outputs, TOKENS, inputs):
                with self.trace.op("aten::mm", tensor(m, k), tensor(k, n)):
                    self.multiply(layout, m, k, n)

        operands = tensor(TOKENS, inputs), tensor(inputs, outputs)
        arguments = tensor(BATCH, LENGTH, inputs), tensor(outputs, inputs), ABSENT
        with self.module("Linear", "torch/nn/modules/linear.py(124): forward"):
            with self.trace.op("aten::linear", *arguments):
                with self.differentiable("aten::mm", operands, "MmBackward0", gradient, 2 * TOKENS * outputs):
                    self.multiply("tn", TOKENS, inputs, outputs)

    def norm(self):
        size, shape, weight = size_of(ACTIVATION), scalar([WIDTH]), tensor(WIDTH)

        def gradient():
            statistic = tensor(BATCH, LENGTH, 1, dtype="float")
            with self.trace.op("aten::native_layer_norm_backward", ACTIVATION, ACTIVATION, shape, statistic,
                               statistic, weight, weight, scalar([True] * 3)):
                self.launch(LOCAL + "layer_norm_grad_input_kernel_vectorized<c10::BFloat16, float>(int)",
                            streaming(3 * size))
                self.launch(LOCAL + "GammaBetaBackwardCUDAKernel_32x32<c10::BFloat16, float>(long, long)",
                            streaming(2 * size, 0.7))

        inputs = ACTIVATION, shape, weight, weight, scalar(1e-5)
        with self.module("LayerNorm", "torch/nn/modules/normalization.py(216): forward"):
            with self.differentiable("aten::native_layer_norm", inputs, "NativeLayerNormBackward0", gradient,
                                     size):
                self.launch(LOCAL + "vectorized_layer_norm_kernel<c10::BFloat16, float>(int, float)",
                            streaming(2 * size, 0.7))

    def attend(self):
        heads = tensor(BATCH, HEADS, LENGTH, WIDTH // HEADS)
        sums, seed = tensor(BATCH, HEADS, LENGTH, dtype="float"), tensor(dtype="long int")
        dropout, causal = scalar(0.0), scalar(True)
        ideal = 2 * TOKENS * LENGTH * WIDTH / FLOP_PER_US
        if self.flash:
            kind, shares = "flash", (0.33, 0.29)
            kernels = FLASH.format("fwd_kernel", "fwd"), FLASH.format("bwd_dq_dk_dv_loop_kernel", "bwd")
            options = dropout, causal, scalar(False), ABSENT
            saved = heads, sums, ABSENT, ABSENT, scalar(LENGTH), scalar(LENGTH), dropout, causal, seed, seed
        else:
            kind, shares = "efficient", (0.15, 0.09)
            kernels = EFFICIENT.format("F", "64x128_rf", ""), EFFICIENT.format("B", "128x128", "Backward")
            options = ABSENT, scalar(True), dropout, causal, ABSENT
            saved = ABSENT, heads, sums, seed, seed, dropout, scalar([True, True, True, False]), causal
        name = f"aten::_scaled_dot_product_{kind}_attention"

        def gradient():
            with self.trace.op(f"{name}_backward", *[heads] * 4, *saved):
                self.launch(kernels[1], 2.5 * ideal / shares[1], 2048, 256, 13)

        node = f"ScaledDotProduct{kind.title()}AttentionBackward0"
        with self.differentiable(name, (heads, heads, heads, *options), node, gradient, size_of(heads)):
            self.launch(kernels[0], ideal / shares[0], 2048, 128, 13)

    def gelu(self):
        hidden = tensor(BATCH, LENGTH, HIDDEN)
        size = size_of(hidden)

        def gradient():
            self.op("aten::gelu_backward", (hidden, hidden, ABSENT),
                    ELEMENTWISE.format("GeluBackwardCUDAKernelImpl"), streaming(3 * size))

        with self.module("GELU", "torch/nn/modules/activation.py(733): forward"):
            with self.differentiable("aten::gelu", (hidden, ABSENT), "GeluBackward0", gradient, size):
                self.launch(ELEMENTWISE.format("GeluCUDAKernelImpl"), streaming(2 * size))

    def add_residual(self):
        inputs = ACTIVATION, ACTIVATION, scalar(1)
        work = ELEMENTWISE.format("CUDAFunctor_add<c10::BFloat16>"), streaming(3 * size_of(ACTIVATION))
        with self.differentiable("aten::add", inputs, "AddBackward0",
                                 lambda: self.op("aten::add_", inputs, *work), size_of(ACTIVATION)):
            self.launch(*work)

    def reduce_gradients(self, count):
        """Backward reaches this point once the gradients of what follows it are ready."""
        def all_reduce():
            duration = 25 + 2 * count * 2 * (WORLD_SIZE - 1) / WORLD_SIZE / BUS_BYTES_PER_US
            with self.trace.op("autograd::engine::evaluate_function: torch::autograd::AccumulateGrad"):
                with self.trace.op("c10d::allreduce_"):
                    self.trace.wait_event(self.trace.record_event(), COLLECTIVE_STREAM)
                    self.trace.collective("AllReduce", count, self.jitter(duration, 0.05),
                                          stream=COLLECTIVE_STREAM)

        self.tape.append(all_reduce)

    def block(self):
        self.reduce_gradients(LAYER_PARAMETERS)
        with self.module("Block", "model.py(58): forward"):
            self.norm()
            with self.module("Attention", "model.py(24): forward"):
                self.linear(WIDTH, 3 * WIDTH)
                self.attend()
                self.linear(WIDTH, WIDTH)
            self.add_residual()
            self.norm()
            with self.module("MLP", "model.py(43): forward"):
                self.linear(WIDTH, HIDDEN)
                self.gelu()
                self.linear(HIDDEN, WIDTH)
            self.add_residual()

    def embed(self):
        tokens, size = tensor(BATCH, LENGTH, dtype="long int"), size_of(ACTIVATION)
        options = scalar(-1), scalar(False)

        def gradient():
            self.op("aten::embedding_dense_backward", (ACTIVATION, tokens, scalar(VOCABULARY), *options),
                    LOCAL + "compute_grad_weight<c10::BFloat16, long>(long const*)",
                    streaming(size + 2 * VOCABULARY * WIDTH, 0.35))

        self.reduce_gradients(VOCABULARY * WIDTH)
        with self.module("Embedding", "torch/nn/modules/sparse.py(189): forward"):
            with self.differentiable("aten::embedding", (tensor(VOCABULARY, WIDTH), tokens, *options),
                                     "EmbeddingBackward0", gradient, size):
                self.launch(LOCAL + "indexSelectLargeIndex<c10::BFloat16, long, unsigned int, 2, 2>(int)",
                            streaming(2 * size, 0.45))

    def loss(self):
        logits, one = tensor(TOKENS, VOCABULARY), tensor()
        size = size_of(logits)
        targets = tensor(TOKENS, dtype="long int"), ABSENT, scalar(1), scalar(-100)

        def softmax_gradient():
            self.op("aten::_log_softmax_backward_data", (logits, logits, scalar(1), scalar(15)),
                    SOFTMAX.format("Backward"), streaming(3 * size, 0.7))

        def loss_gradient():
            with self.trace.op("aten::nll_loss_backward", one, logits, *targets, one):
                self.op("aten::fill_", (logits, scalar(0)), ELEMENTWISE.format("FillFunctor<c10::BFloat16>"),
                        streaming(size))
                self.launch(NLL.format("backward"), 95, 1, 32, 1)

        with self.module("CrossEntropyLoss", "torch/nn/modules/loss.py(1296): forward"):
            with self.differentiable("aten::_log_softmax", (logits, scalar(1), scalar(False)),
                                     "LogSoftmaxBackward0", softmax_gradient, size):
                self.launch(SOFTMAX.format("Forward"), streaming(2 * size, 0.6))
            with self.differentiable("aten::nll_loss_forward", (logits, *targets), "NllLossBackward0",
                                     loss_gradient, 512):
                self.launch(NLL.format("forward"), 160, 1, 32, 1)

    def load_batch(self):
        trace, batch = self.trace, tensor(2, BATCH, LENGTH, dtype="long int")
        with trace.frame("train.py(31): next_batch"):
            with trace.annotation("enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"):
                for _ in range(BATCH):
                    with trace.frame("dataset.py(17): __getitem__"):
                        trace.spend(self.jitter(700, 0.2))
                with trace.op("aten::stack"):
                    trace.spend(self.jitter(60, 0.2))
            with trace.op("aten::to"), trace.op("aten::copy_", batch, batch, scalar(False)):
                size = 8 * math.prod(batch.dims)
                trace.copy("HtoD (Pageable -> Device)", size, self.jitter(size / PAGEABLE_BYTES_PER_US))
                trace.sync_stream()

    def forward(self):
        self.instances.clear()
        with self.module("Transformer", "model.py(81): forward"):
            self.embed()
            for _ in range(LAYERS):
                self.block()
            self.reduce_gradients(VOCABULARY * WIDTH)
            self.norm()
            self.linear(WIDTH, VOCABULARY)
        self.loss()

    def backward(self):
        with self.trace.frame("torch/_tensor.py(592): backward"), self.trace.autograd_thread():
            while self.tape:
                self.tape.pop()()
            self.trace.wait_event(self.trace.record_event(COLLECTIVE_STREAM))

    def optimize(self):
        with self.trace.annotation("Optimizer.step#AdamW.step"):
            for count in PARAMETER_GROUPS:
                lists = [Input([[count]], "TensorList")] * 4 + [Input([], "TensorList")]
                self.op("aten::_fused_adamw_", lists, ADAM, streaming(14 * count, 0.75))

    def record(self):
        trace = self.trace
        for number in STEPS:
            with trace.step(number), trace.frame("train.py(52): train_step"):
                self.load_batch()
                self.forward()
                self.backward()
                self.optimize()
                with trace.frame("train.py(44): log_loss"):
                    trace.item()
                    trace.spend(self.jitter(180, 0.2))
        with trace.autograd_thread():
            labels = [("thread_name", trace.pid, trace.tid, "pt_autograd_0")]
        labels += [("process_name", trace.pid, 0, "python"), ("process_name", trace.device, 0, "GPU 0")]
        labels += [("thread_name", trace.device, stream, f"stream {stream}") for stream in trace.stream_ends]
        trace.events += [{"ph": "M", "name": kind, "pid": pid, "tid": tid, "args": {"name": name}}
                         for kind, pid, tid, name in labels]
        trace.header |= {"synthetic": "Generated by tests/e2e/make_example.py; no GPU ran this.",
                         "record_shapes": 1, "with_stack": 1, "profile_memory": 1, "displayTimeUnit": "ms"}
        return trace


def examples():
    return {"example.json.gz": Training(flash=True).record(),
            "example_slow.json.gz": Training(flash=False).record()}


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parents[2] / "data"
    for file_name, example in examples().items():
        example.save(folder / file_name)
