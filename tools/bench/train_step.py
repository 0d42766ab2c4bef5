"""Times a full training step of ResNet-8 (batch 32, Adam) in Tenon and in PyTorch.

Each measurement is a fresh process, and the two take turns. Added memory is the peak from before
the network is made until after the last step; loading the runtime is not counted. PyTorch gets the
same layers, in each of its two memory formats, and its better figures count. The exit status is 1
unless Tenon is at least as fast, in under half the memory.
"""

import argparse
import ctypes
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from ctypes import byref, c_int32, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
from native import TYPE_NAMES, CompileOptions, Shape, Tenon
from startup import memory
from suite import ROOT, Array

BATCH = 32
WARM_UP_STEPS = 3
SPARSE_CROSS_ENTROPY = 4
ENGINES = ("tenon", "torch", "torch-channels-last")

Step = Callable[[], None]


class TensorType(ctypes.Structure):
    _fields_ = (("dtype", c_int32), ("kind", c_int32), ("shape", Shape), ("quant", c_void_p))


class TrainOptions(ctypes.Structure):
    """The first fields of tn_train_options. The defaults are Adam and a batch of 32."""

    _fields_ = (
        ("size", c_size_t),
        ("compile", ctypes.POINTER(CompileOptions)),
        ("output", c_size_t),
        ("loss", c_int32),
    )


class Examples(ctypes.Structure):
    _fields_ = (("inputs", ctypes.POINTER(c_void_p)), ("count", c_size_t), ("targets", c_void_p))


def tenon_trainer(args: argparse.Namespace, images: Array, labels: Array) -> Callable[[], Step]:
    tenon = Tenon(args.build, "cpu")

    def wrap(array: Array, dtype: str) -> c_void_p:
        kind = TensorType(TYPE_NAMES.split().index(dtype), 0, Shape(array.ndim, array.shape))
        size = c_size_t(array.nbytes)
        return tenon.create("tn_tensor_wrap", tenon.runtime, byref(kind), array.ctypes, size)

    def make() -> Step:
        settings = CompileOptions(size=ctypes.sizeof(CompileOptions), threads=args.threads[0])
        options = TrainOptions(ctypes.sizeof(TrainOptions), ctypes.pointer(settings))
        options.loss = SPARSE_CROSS_ENTROPY
        model = tenon.create("tn_model_load", tenon.runtime, bytes(args.model))
        trainer = tenon.create("tn_trainer_create", model, byref(options))
        batch = Examples(ctypes.pointer(wrap(images, "f32")), 1, wrap(labels, "i64"))
        return lambda: tenon.call("tn_trainer_step", trainer, byref(batch), None)

    return make


def torch_trainer(args: argparse.Namespace, images: Array, labels: Array) -> Callable[[], Step]:
    import torch
    from torch import nn

    torch.set_num_threads(args.threads[0])
    layout = torch.contiguous_format if args.engine == "torch" else torch.channels_last
    x = torch.from_numpy(images).permute(0, 3, 1, 2).contiguous(memory_format=layout)
    y = torch.from_numpy(labels)
    torch.optim.Adam([torch.zeros(1)])  # the first optimizer imports much of PyTorch

    def block(inputs: int, outputs: int, stride: int) -> Any:
        first = nn.Conv2d(inputs, outputs, 3, stride, 1)
        main = nn.Sequential(first, nn.ReLU(inplace=True), nn.Conv2d(outputs, outputs, 3, 1, 1))
        shortcut = nn.Conv2d(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()
        return nn.ModuleList([main, shortcut])

    def make() -> Step:
        stem, head = nn.Conv2d(3, 16, 3, 1, 1), nn.Linear(64, 10)
        blocks = [block(16, 16, 1), block(16, 32, 2), block(32, 64, 2)]
        network: Any = nn.ModuleList([stem, *blocks, head])
        optimizer = torch.optim.Adam(network.to(memory_format=layout).parameters())

        def step() -> None:
            features = stem(x).relu_()
            for main, shortcut in blocks:
                features = (main(features) + shortcut(features)).relu_()
            optimizer.zero_grad()
            loss: Any = nn.functional.cross_entropy(head(features.mean((2, 3))), y)
            loss.backward()
            optimizer.step()

        return step

    return make


def measure(args: argparse.Namespace) -> None:
    random = np.random.default_rng(0)
    images = 255 * random.random((BATCH, 32, 32, 3), np.float32)
    labels = random.integers(10, size=BATCH)
    make = (tenon_trainer if args.engine == "tenon" else torch_trainer)(args, images, labels)
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before = memory("VmRSS")
    step = make()
    times = []
    for _ in range(WARM_UP_STEPS + args.steps):
        start = time.perf_counter()
        step()
        times.append(1e3 * (time.perf_counter() - start))
    print(json.dumps([statistics.median(times[WARM_UP_STEPS:]), memory("VmHWM") - before]))


def compare(args: argparse.Namespace, threads: int) -> bool:
    results: dict[str, list[list[float]]] = {engine: [] for engine in ENGINES}
    for _ in range(args.rounds):
        for engine in ENGINES:
            command = [sys.executable, *sys.argv, f"--engine={engine}", f"--threads={threads}"]
            results[engine].append(json.loads(subprocess.check_output(command)))
    medians = np.array([np.median(results[engine], axis=0) for engine in ENGINES])
    for engine, (milliseconds, added) in zip(ENGINES, medians, strict=True):
        print(f"{threads:7} {engine:20} {milliseconds:8.1f} {added / 2**20:10.1f}")
    time_ratio, memory_ratio = medians[0] / medians[1:].min(axis=0)
    print(f"{threads:7} {'ratio to the best':20} {time_ratio:8.2f} {memory_ratio:10.2f}")
    return bool(time_ratio <= 1 and memory_ratio < 0.5)


def main() -> int:
    data = Path(os.environ.get("TENON_TEST_DATA", ROOT.parent / "shared"))
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--model", type=Path, default=data / "models/vision/resnet8_f32/model.tflite")
    add("--threads", type=lambda text: list(map(int, text.split(","))), default=[1, 2])
    add("--rounds", type=int, default=3, help="turns for each runtime (default: 3)")
    add("--steps", type=int, default=20, help="timed steps in a turn (default: 20)")
    add("--build", type=Path, default=ROOT / "build", help="Tenon's build folder")
    add("--engine", choices=ENGINES, help="take one turn, and print milliseconds and bytes")
    args = parser.parse_args()
    if args.engine:
        measure(args)
        return 0
    print("threads runtime               step ms  added MiB")
    verdicts = [compare(args, threads) for threads in args.threads]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
