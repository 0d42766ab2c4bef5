#!/usr/bin/env python3
"""Compares Tenon with ONNX Runtime on the small graphs of onnx_operators.txt.

Each runs twice: as written, and with its inputs' dimensions hidden until the run. $TENON names the
command (default: build/tenon). Needs numpy, onnx and onnxruntime.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
from cases import Array, Feed, reference_session, tenon, write_case

SHARE_OF_RANGE = 1e-5


def graphs() -> Iterator[tuple[int, str]]:
    """Each with the number of its first line."""
    lines = Path(__file__).with_suffix(".txt").read_text().splitlines()
    for index, line in enumerate(lines):
        if line[:1].isdigit():
            end = index + 1
            while end < len(lines) and lines[end].startswith(" "):
                end += 1
            yield index + 1, " ".join(lines[index:end])


def random_input(info: onnx.ValueInfoProto, generator: np.random.Generator) -> Array:
    """Wide integers are small enough to serve as indices."""
    dtype = onnx.helper.tensor_dtype_to_np_dtype(info.type.tensor_type.elem_type)
    shape = [dim.dim_value for dim in info.type.tensor_type.shape.dim]
    if dtype.kind == "f":
        return np.array(generator.uniform(-1, 1, shape), dtype)
    return np.array(generator.integers(0, 256 if dtype.itemsize == 1 else 4, shape)).astype(dtype)


def build(text: str, seed: int) -> tuple[onnx.ModelProto, Feed]:
    opset, graph = text.replace(" ms.", " com.microsoft.").split(" ", 1)
    header = f'<ir_version: 10, opset_import: ["": {opset}, "com.microsoft": 1]>'
    model = onnx.parser.parse_model(f"{header} case {graph.replace(') {', ') => () {', 1)}")
    results = [name for node in model.graph.node for name in node.output if name.startswith("y")]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in results)
    generator = np.random.default_rng(seed)
    feed = {}
    for info in list(model.graph.input):
        array = random_input(info, generator)
        if info.name.startswith("w"):
            model.graph.initializer.append(onnx.numpy_helper.from_array(array, info.name))
            model.graph.input.remove(info)
        else:
            feed[info.name] = array
    return model, feed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-b", "--backend", default="cpu")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as root:
        for line, text in graphs():
            model, feed = build(text, line)
            session = reference_session(model.SerializeToString())
            for folder in (Path(root, f"line_{line}"), Path(root, f"line_{line}_hidden")):
                write_case(folder, session, [feed], SHARE_OF_RANGE)
                onnx.save(model, folder / "model.onnx")
                for info in model.graph.input:
                    for dim in info.type.tensor_type.shape.dim:
                        dim.Clear()
        result = tenon("check", "--isolate", "-b", args.backend, root)
    print((result.stdout + result.stderr).replace(f"{root}/", ""), end="")
    return result.returncode


if __name__ == "__main__":
    sys.exit(main())
