"""Exports with both of PyTorch's ONNX exporters, and quantizes with ONNX Runtime's tools."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import onnx
import torch
from export_cases import Export, Feeds, export_all, read_feeds
from export_torch_models import MODELS, Calling, Model
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType, matmul_nbits_quantizer


def export_traced(model: Model, folder: Path) -> Feeds:
    axes = {f"input_{index}": found for index, found in enumerate(model.open_axes())}
    torch.onnx.export(
        model.build(),
        model.example(),
        folder / "model.onnx",
        dynamo=False,
        input_names=list(axes),
        dynamic_axes=axes,
    )
    return model.feeds


def export_dynamo(model: Model, folder: Path) -> Feeds:
    shapes = tuple(dict.fromkeys(axes, torch.export.Dim.AUTO) for axes in model.open_axes())
    module = Calling(lambda inner, *inputs: inner(*inputs), model.build()).eval()
    torch.onnx.export(module, model.example(), folder / "model.onnx", dynamic_shapes=(shapes,))
    return model.feeds


def static(source: Path, target: Path, **settings: Any) -> None:
    names = [given.name for given in onnx.load(source).graph.input]
    feeds = (dict(zip(names, feed, strict=True)) for feed in read_feeds(source.parent))
    reader = SimpleNamespace(get_next=lambda: next(feeds, None))
    quantization.quantize_static(source, target, reader, **settings)


def four_bits(source: Path, target: Path) -> None:
    quantizer = matmul_nbits_quantizer.MatMulNBitsQuantizer(onnx.load(source), block_size=32)
    quantizer.process()
    quantizer.model.save_model_to_file(str(target))


CONVOLUTIONAL = (
    "unet",
    "detector",
    "atrous",
    "vocoder",
    "generator",
    "resnet",
    "efficientnet",
    "convnext",
    "mobilenetv3_small_050",
)
DENSE = ("mlp", "vit", "bert", "llama")
UNSIGNED = {"activation_type": QuantType.QUInt8}
QUANTIZERS: dict[str, tuple[Callable[[Path, Path], None], tuple[str, ...]]] = {
    "dynamic": (quantization.quantize_dynamic, (*DENSE, "lstm", "gpt2", "wav2vec2")),
    "qdq": (static, (*CONVOLUTIONAL, "mlp", "vit")),
    "qdq_per_channel": (partial(static, per_channel=True, **UNSIGNED), (*CONVOLUTIONAL, "mlp")),
    "qdq16": (partial(static, activation_type=QuantType.QInt16), ("unet", "resnet", "mlp")),
    "qoperator": (
        partial(static, quant_format=QuantFormat.QOperator, **UNSIGNED),
        (*CONVOLUTIONAL, "mlp", "vit"),
    ),
    "int4": (four_bits, ("vit", "bert", "llama")),
}


def quantize(quantizer: Callable[[Path, Path], None], name: str, folder: Path) -> Feeds:
    quantizer(Path(sys.argv[1]) / f"traced_{name}/model.onnx", folder / "model.onnx")
    return MODELS[name].feeds


def exports() -> dict[str, Export]:
    found: dict[str, Export] = {}
    for name, model in MODELS.items():
        found[f"traced_{name}"] = partial(export_traced, model)
    for label, (quantizer, names) in QUANTIZERS.items():
        for name in names:
            found[f"traced_{name}+{label}"] = partial(quantize, quantizer, name)
    for name, model in MODELS.items():
        found[f"dynamo_{name}"] = partial(export_dynamo, model)
    return found


if __name__ == "__main__":
    torch.set_num_threads(1)
    export_all(exports())
