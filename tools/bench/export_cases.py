"""Turns an exporter's models into test cases, with the peer's answers as the expected ones."""

import fnmatch
import importlib
import json
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from suite import Array

Feeds = list[list[Array]]  # each is a data set: the inputs in the model's order
Export = Callable[[Path], Feeds]  # writes model.onnx or model.tflite into the folder

# Shares of an output's range. A last bit in a quantized model can move a value by a whole step.
FLOAT_TOLERANCE = 1e-4
QUANTIZED_TOLERANCE = 0.03


def normal(*shape: int) -> Array:
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def tokens(*shape: int) -> Array:
    return np.random.default_rng(shape).integers(3, 100, shape)


def onnx_answers(model: Path, feeds: Feeds) -> Feeds:
    """Without ONNX Runtime's optimizations, which saturate quantized products on AVX2."""
    runtime = importlib.import_module("onnxruntime")
    options = runtime.SessionOptions()
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    session = runtime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    names = [given.name for given in session.get_inputs()]
    return [session.run(None, dict(zip(names, feed, strict=True))) for feed in feeds]


def tflite_answers(model: Path, feeds: Feeds) -> Feeds:
    """From LiteRT's reference kernels, or from its ordinary ones if the model needs more."""
    litert = importlib.import_module("ai_edge_litert.interpreter")
    kernels = litert.OpResolverType
    try:
        interpreter = litert.Interpreter(
            str(model), experimental_op_resolver_type=kernels.BUILTIN_REF
        )
    except ValueError:
        interpreter = litert.Interpreter(
            str(model), experimental_op_resolver_type=kernels.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        )
    answers = []
    for feed in feeds:
        inputs = list(zip(interpreter.get_input_details(), feed, strict=True))
        for detail, array in inputs:
            interpreter.resize_tensor_input(detail["index"], array.shape)
        interpreter.allocate_tensors()
        for detail, array in inputs:
            interpreter.set_tensor(detail["index"], array)
        interpreter.invoke()
        outputs = interpreter.get_output_details()
        answers.append([interpreter.get_tensor(detail["index"]) for detail in outputs])
    return answers


def read_feeds(case: Path) -> Feeds:
    return [
        [np.load(path) for path in sorted(data_set.glob("input_*.npy"))]
        for data_set in sorted(case.glob("test_data_set_*"))
    ]


def write_case(folder: Path, export: Export, tolerance: float) -> None:
    feeds = export(folder)
    model = min(folder.glob("model.*"))
    answers = (onnx_answers if model.suffix == ".onnx" else tflite_answers)(model, feeds)
    for number, pair in enumerate(zip(feeds, answers, strict=True)):
        data_set = folder / f"test_data_set_{number}"
        data_set.mkdir()
        for role, arrays in zip(("input", "output"), pair, strict=True):
            for index, array in enumerate(arrays):
                np.save(data_set / f"{role}_{index}.npy", array)
    ranges = [[np.ptp(np.append(out[np.isfinite(out)], 0.0)) for out in outs] for outs in answers]
    limits = {"rtol": 0, "atol": (tolerance * np.max(ranges, axis=0)).tolist()}
    (folder / "data.json").write_text(json.dumps(limits))


def export_all(exports: dict[str, Export]) -> None:
    """The main function of an exporter's script, whose arguments are a folder and patterns of
    names. NAME+QUANTIZER is a quantized model. What the exporter or the peer cannot do leaves
    NAME.skipped, with the reason. What the folder already holds is not made again."""
    cache, patterns = Path(sys.argv[1]), sys.argv[2:]
    wanted = {name for name in exports if matches(name, patterns)}
    wanted |= {name.split("+")[0] for name in wanted}  # a quantizer reads the plain model
    for name, export in exports.items():
        case, skipped = cache / name, cache / f"{name}.skipped"
        if case.exists() or skipped.exists() or name not in wanted:
            continue
        print(f"exporting {name}", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            try:
                tolerance = QUANTIZED_TOLERANCE if "+" in name else FLOAT_TOLERANCE
                write_case(Path(folder), export, tolerance)
            except Exception as error:  # noqa: BLE001 (each exporter has its own kinds)
                skipped.write_text(f"{type(error).__name__}: {error}")
            else:
                shutil.move(
                    shutil.copytree(folder, cache / ".unfinished", dirs_exist_ok=True), case
                )


def matches(name: str, patterns: list[str]) -> bool:
    return not patterns or any(fnmatch.fnmatch(name, pattern) for pattern in patterns)
