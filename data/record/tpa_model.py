"""What a trace says of the model: its size, its config, and the tokens that it was given."""
from __future__ import annotations

import json
from typing import Any, NamedTuple

import torch


class Call(NamedTuple):
    """The tensors that one call of the model was given."""

    shapes: tuple[tuple[int, ...], ...]
    token_shape: tuple[int, ...] | None  # sequences and their length, if the input can be token ids


def describe_call(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
    values = [*args, *kwargs.values()]
    values += [item for value in values if type(value) is dict for item in value.values()]
    tensors = [value for value in values if isinstance(value, torch.Tensor) and not value.is_nested]
    ids = kwargs.get("input_ids", tensors[0] if tensors else None)
    token_shapes = [tuple(tensor.shape) for tensor in tensors
                    if tensor is ids and tensor.dim() == 2 and tensor.dtype in (torch.int32, torch.int64)]
    return Call(tuple(tuple(tensor.shape) for tensor in tensors), next(iter(token_shapes), None))


def size_of(parameter: torch.Tensor) -> int:
    """DeepSpeed empties the parameters that it shards, and a lazy module's have no size yet."""
    if torch.nn.parameter.is_lazy(parameter):
        return 0
    return int(getattr(parameter, "ds_numel", parameter.numel()))


def count_parameters(model: torch.nn.Module) -> int:
    return sum(map(size_of, model.parameters()))


def count_trainable(model: torch.nn.Module) -> int:
    return sum(size_of(parameter) for parameter in model.parameters() if parameter.requires_grad)


def whole_model(largest: torch.nn.Module, others: list[torch.nn.Module]) -> torch.nn.Module:
    """A program that calls `forward` itself shows only its model's pieces. A transform is far smaller."""
    pieces = torch.nn.ModuleList([largest, *others])
    return pieces if count_parameters(pieces) > 1.1 * count_parameters(largest) else largest


def find_config(model: torch.nn.Module) -> dict[str, Any] | None:
    """Wrappers such as DDP hide it. Its private keys hold paths, and old checkpoints' a credential."""
    for module in model.modules():
        config = vars(module).get("config")
        if config is not None and hasattr(config, "model_type") and hasattr(config, "to_dict"):
            text = json.dumps(config.to_dict(), default=str, skipkeys=True)
            plain: dict[str, Any] = json.loads(text, parse_constant=lambda _: None, object_hook=lambda keys: {
                key: value for key, value in keys.items()
                if not key.startswith("_") and key not in ("token", "use_auth_token", "name_or_path")})
            return plain
    return None


def predicts_tokens(model: torch.nn.Module) -> bool:
    """Whether some layer gives a score for each row of an embedding. Other models' ids are not tokens."""
    modules = list(model.modules())
    vocabularies = {module.num_embeddings for module in modules if isinstance(module, torch.nn.Embedding)}
    widths = {module.out_features for module in modules if isinstance(module, torch.nn.Linear)}
    return bool(vocabularies & widths)


def describe_model(model: torch.nn.Module, calls: list[Call], is_training: bool) -> dict[str, Any]:
    facts: dict[str, Any] = {"config": find_config(model)}
    # The first FSDP leaves a rank only its own shard to count.
    if not any(hasattr(parameter, "_fsdp_flattened") for parameter in model.parameters()):
        facts["parameters"] = count_parameters(model)
        facts["trainable_parameters"] = count_trainable(model)
    shapes = [call.token_shape for call in calls if call.token_shape]
    if shapes and len(shapes) == len(calls) and (facts["config"] or predicts_tokens(model)):
        tokens = sum(sequences * length for sequences, length in shapes)
        # Outside training, passes of other sizes are other kinds of step, and a cache hides the context.
        if is_training or len(set(shapes)) == 1:
            facts["batch_tokens"] = round(tokens / len(shapes))
        if is_training and tokens:
            pairs = sum(sequences * length**2 for sequences, length in shapes)
            facts["context_length"] = round(pairs / tokens)
    return facts
