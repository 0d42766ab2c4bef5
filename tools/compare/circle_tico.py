"""Exports PyTorch modules to Circle with tico, and checks Tenon's results against PyTorch's.

    python tools/compare/circle_tico.py --tenon build/tenon

Needs torch and tico. Exits with 1 unless every module passes on every backend.
"""

import argparse
import importlib
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

torch = importlib.import_module("torch")
tico = importlib.import_module("tico")
nn, functional = torch.nn, torch.nn.functional

Example = tuple[Any, Sequence[Any]]  # a module and its inputs


def module(forward: Callable[..., Any], *layers: Any) -> Any:
    """A module that calls `forward` with its inputs, and then its layers."""
    methods = {"forward": lambda self, *inputs: forward(*inputs, *self.layers)}
    made = type("Module", (nn.Module,), methods)()
    made.layers = nn.ModuleList(layers)
    return made


def attend(x: Any, project: Any, mix: Any) -> Any:
    batch, tokens, width = x.shape
    heads = project(x).reshape(batch, tokens, 3, 4, width // 4).permute(2, 0, 3, 1, 4)
    scores = heads[0] @ heads[1].transpose(-1, -2) / (width // 4) ** 0.5
    return mix((scores.softmax(-1) @ heads[2]).transpose(1, 2).reshape(batch, tokens, width))


def transformer_block(width: int) -> Any:
    def forward(x: Any, first: Any, attention: Any, second: Any, mlp: Any) -> Any:
        x = x + attention(first(x))
        return x + mlp(second(x))

    attention = module(attend, nn.Linear(width, 3 * width), nn.Linear(width, width))
    mlp = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))
    return module(forward, nn.LayerNorm(width), attention, nn.LayerNorm(width), mlp)


def style_network() -> Any:
    def stage(layer: Any) -> list[Any]:
        return [layer, nn.InstanceNorm2d(layer.out_channels, affine=True), nn.ReLU()]

    return nn.Sequential(
        *stage(nn.Conv2d(3, 8, 3, padding=1)),
        *stage(nn.Conv2d(8, 16, 3, stride=2, padding=1)),
        *stage(nn.ConvTranspose2d(16, 8, 2, stride=2)),
        nn.Conv2d(8, 3, 1),
        nn.Tanh(),
    )


def networks() -> dict[str, Example]:
    image, tokens = torch.randn(1, 3, 12, 12), torch.randn(1, 6, 32)
    residual = nn.Sequential(nn.Conv2d(3, 3, 3, padding=1), nn.BatchNorm2d(3))
    inverted = [nn.Conv2d(3, 12, 1), nn.ReLU6(), nn.Conv2d(12, 12, 3, 2, 1, groups=12), nn.ReLU6()]
    gate = nn.Sequential(nn.Linear(3, 2), nn.ReLU(), nn.Linear(2, 3), nn.Sigmoid())
    classifier = [nn.Conv2d(3, 4, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(100, 5)]
    swiglu = [nn.Linear(32, 48), nn.Linear(32, 48), nn.Linear(48, 32)]
    return {
        "transformer_block": (transformer_block(32), [tokens]),
        "instance_norm_network": (style_network(), [image]),
        "residual_block": (module(lambda x, f: (x + f(x)).relu(), residual), [image]),
        "inverted_residual": (nn.Sequential(*inverted, nn.Conv2d(12, 4, 1)), [image]),
        "excitation": (
            module(lambda x, f: x * f(x.mean((2, 3))).reshape(1, 3, 1, 1), gate),
            [image],
        ),
        "classifier": (nn.Sequential(*classifier, nn.Softmax(-1)), [image]),
        "swiglu": (module(lambda x, a, b, c: c(functional.silu(a(x)) * b(x)), *swiglu), [tokens]),
    }


def layers() -> dict[str, Example]:
    image, tokens = torch.randn(2, 4, 9, 7), torch.randn(2, 5, 8)
    on_images = {
        "conv_dilated": nn.Conv2d(4, 6, 3, padding=2, dilation=2),
        "conv_grouped": nn.Conv2d(4, 6, (3, 1), stride=(2, 1), groups=2),
        "conv_transpose": nn.ConvTranspose2d(4, 3, 3, stride=2, padding=1),
        "max_pool": nn.MaxPool2d(3, 2, 1),
        "average_pool": nn.AvgPool2d(2),
        "group_norm": nn.GroupNorm(2, 4),
        "instance_norm": nn.InstanceNorm2d(4, affine=True),
        "upsample": nn.Upsample(scale_factor=2.0, mode="nearest"),
        "pad": nn.ConstantPad2d((1, 2, 0, 1), 0.0),
        "prelu": nn.PReLU(4),
        "leaky_relu": nn.LeakyReLU(0.2),
    }
    on_tokens = {
        "conv1d": nn.Conv1d(5, 4, 3, padding=1),
        "layer_norm": nn.LayerNorm(8),
        "rms_norm": nn.RMSNorm(8, eps=1e-5),
        "gelu_tanh": nn.GELU("tanh"),
    }
    examples: dict[str, Example] = {name: (layer, [image]) for name, layer in on_images.items()}
    examples |= {name: (layer, [tokens]) for name, layer in on_tokens.items()}
    return examples | {"embedding": (nn.Embedding(11, 6), [torch.randint(11, (2, 5))])}


def formulas() -> dict[str, Example]:
    functions: dict[str, Callable[[Any, Any], Any]] = {
        "arithmetic": lambda a, b: (a - b) * a / (b.abs() + 1) + a**2,
        "transcendental": lambda a, b: a.sin() * b.cos() + (a.exp() + 1).log() + b.abs().sqrt(),
        "choice": lambda a, b: torch.where(a > b, a.clamp(-0.5, 0.5), torch.maximum(a, -b)),
        "reductions": lambda a, b: (a.sum(1), b.mean((0, 2), keepdim=True), a.argmax(-1)),
        "cumulative_sum": lambda a, b: (a + b).cumsum(1),
        "slices": lambda a, b: torch.cat([a[:, 1:, ::2], b[:, :2, 1::2]], -1),
        "splits": lambda a, b: torch.split(a + b, [1, 3], 2),
        "repeats": lambda a, b: a.repeat(1, 2, 1) + b[:, :1].expand(2, 6, 4),
        "batched_product": lambda a, b: torch.bmm(a, b.transpose(1, 2)),
    }
    inputs = [torch.randn(2, 3, 4), torch.randn(2, 3, 4)]
    return {name: (module(function), inputs) for name, function in functions.items()}


def write_case(folder: Path, network: Any, inputs: Sequence[Any]) -> None:
    network.eval()
    with torch.no_grad():
        for parameter in network.parameters():  # the norms start as the identity
            parameter += 0.1 * torch.randn_like(parameter)
        outputs = network(*inputs)
        circle = tico.convert(network, tuple(inputs))
    data = folder / "test_data_set_0"
    data.mkdir(parents=True, exist_ok=True)
    circle.save(str(folder / "model.circle"))
    (folder / "data.json").write_text(json.dumps({"rtol": 1e-4, "atol": 1e-5}))
    outputs = outputs if isinstance(outputs, tuple) else [outputs]
    for role, tensors in (("input", inputs), ("output", outputs)):
        for index, tensor in enumerate(tensors):
            np.save(data / f"{role}_{index}.npy", tensor.contiguous().numpy())


def main() -> int:
    parser = argparse.ArgumentParser(description="Checks Circle files from tico against PyTorch.")
    parser.add_argument("--tenon", default="build/tenon", help="the tool (default: %(default)s)")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the cases here")
    arguments = parser.parse_args()
    torch.manual_seed(0)
    failed = False
    with tempfile.TemporaryDirectory() as temporary:
        folder = arguments.keep or Path(temporary)
        for name, (network, inputs) in (networks() | layers() | formulas()).items():
            write_case(folder / name, network, inputs)
        for backend in ("interpreter", "cpu"):
            print(f"{backend}:", flush=True)
            command = [arguments.tenon, "check", str(folder), "-b", backend]
            failed |= subprocess.run(command, check=False).returncode != 0
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
