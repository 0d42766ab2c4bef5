"""Writes test cases for `tenon check`, and runs the `tenon` command."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

Array = NDArray[Any]
Feed = dict[str, Array]

ROOT = Path(__file__).resolve().parents[2]
TENON = os.environ.get("TENON", str(ROOT / "build/tenon"))


def reference_session(model: Path | bytes) -> Any:
    """ONNX Runtime without its optimizations, which saturate quantized products on AVX2."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def write_case(folder: Path, session: Any, feeds: list[Feed], share_of_range: float) -> None:
    """Saves the feeds with the session's results. The caller puts the model in the folder."""
    tolerances: list[list[float]] = []
    for number, feed in enumerate(feeds):
        data_set = folder / f"test_data_set_{number}"
        data_set.mkdir(parents=True)
        for index, given in enumerate(session.get_inputs()):
            np.save(data_set / f"input_{index}.npy", feed[given.name])
        outputs = session.run(None, feed)
        for index, output in enumerate(outputs):
            np.save(data_set / f"output_{index}.npy", output)
        tolerances.append([share_of_range * value_range(output) for output in outputs])
    limits = {"rtol": 0, "atol": np.min(tolerances, axis=0).tolist()}
    (folder / "data.json").write_text(json.dumps(limits))


def value_range(array: Array) -> float:
    """From the least to the greatest of the finite elements and zero."""
    return float(np.ptp(np.append(array[np.isfinite(array)].astype(np.float64), 0)))


def tenon(*words: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run([TENON, *words], capture_output=True, text=True, check=False)
