"""Converts PyTorch models with litert-torch, and quantizes them with ai-edge-quantizer."""

import sys
from functools import partial
from pathlib import Path

import litert_torch
from ai_edge_quantizer import quantizer, recipe
from export_cases import Export, Feeds, export_all
from export_torch_models import MODELS

QUANTIZED = ("mlp", "unet", "efficientnet", "encoder")
NAMES = (
    *QUANTIZED,
    "detector",
    "super_resolution",
    "style",
    "atrous",
    "vocoder",
    "video",
    "resize",
    "ranking",
    "statistics",
    "convnext",
    "swin",
    "bert",
    "llama",
)
RECIPES = (
    "dynamic_wi8_afp32",
    "dynamic_wi4_afp32",
    "dynamic_wi4c_hr_afp32",
    "weight_only_wi8_afp32",
    "static_wi8_ai8",
    "static_wi8_ai16",
)


def export(name: str, folder: Path) -> Feeds:
    model = MODELS[name]
    litert_torch.convert(model.build(), model.example()).export(str(folder / "model.tflite"))
    # The converter narrows 64-bit inputs.
    return [
        [given.astype("int32") if given.dtype == "int64" else given for given in model.feeds[0]]
    ]


def quantize(name: str, recipe_name: str, folder: Path) -> Feeds:
    feeds = MODELS[name].feeds[:1]
    tool = quantizer.Quantizer(str(Path(sys.argv[1]) / f"litert_{name}/model.tflite"))
    tool.load_quantization_recipe(getattr(recipe, recipe_name)())
    ranges = None
    if tool.need_calibration:
        for edge in ("INPUT", "OUTPUT"):  # floats, which have a tolerance
            tool.update_quantization_recipe(".*", edge, algorithm_key="no_quantize")
        ranges = tool.calibrate({"serving_default": [{"args_0": feeds[0][0]}]})
    tool.quantize(ranges).export_model(str(folder / "model.tflite"))
    return feeds


def exports() -> dict[str, Export]:
    found: dict[str, Export] = {}
    for name in NAMES:
        found[f"litert_{name}"] = partial(export, name)
        for recipe_name in RECIPES if name in QUANTIZED else ():
            found[f"litert_{name}+{recipe_name}"] = partial(quantize, name, recipe_name)
    return found


if __name__ == "__main__":
    export_all(exports())
