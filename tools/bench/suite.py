"""The models to time, their inputs, and what their outputs should be."""

import json
import os
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]

ROOT = Path(__file__).resolve().parents[2]
DATA = Path(os.environ.get("TENON_TEST_DATA", ROOT.parent / "shared"))
CACHE = Path(os.environ.get("TENON_MODEL_CACHE", Path.home() / ".cache/tenon/models"))

CASES = [
    "audio/anomaly_int8",
    "audio/kws_int8",
    "vision/vww_int8",
    "vision/resnet8_int8",
    "vision/resnet_large_int8",
    "vision/mobilenet_v2_int8",
    "vision/vww_f32",
    "vision/resnet8_f32",
    "vision/resnet_large_f32",
    "vision/face_detection_f16",
    "vision/hand_landmark_f16",
    "vision/pose_landmark_f16",
    "advanced/dtln_f32",
    "advanced/selfie_segmentation_f16",
    "advanced/conformer_f32",
    "onnx/silero_vad",
    "onnx/magika",
    "onnx/basic_pitch",
]
# The models that tools/compare/onnx_models.py fetches, with the shape of their inputs.
FETCHED = {
    "minilm": ("minilm/model.onnx", (1, 128)),
    "resnet50": ("resnet50/model.onnx", (1, 3, 224, 224)),
    "minilm_dynamic": ("minilm_dynamic/model.onnx", (1, 128)),
    "whisper_encoder": ("whisper_encoder/model.onnx", (1, 80, 3000)),
    "whisper_encoder_dynamic": ("whisper_encoder_dynamic/model.onnx", (1, 80, 3000)),
}
SUITE = [case.split("/")[1] for case in CASES] + ["minilm", "resnet50"]

NUMPY_TYPES = {"f": "float", "i": "int", "u": "uint", "c": "complex", "b": "b"}


class BenchError(Exception):
    """Something for the user to mend, told in one line."""


@dataclass
class Workload:
    name: str
    path: Path
    inputs: list[Array]
    input_names: list[str]
    output_names: list[str]
    quantizes_dynamically: bool
    expected: list[Array] = field(default_factory=list)
    rtol: float = 1e-3
    atol: list[float] = field(default_factory=list)

    def save_inputs(self, folder: Path) -> list[Path]:
        paths = [folder / f"input_{index}.npy" for index in range(len(self.inputs))]
        for path, array in zip(paths, self.inputs, strict=True):
            np.save(path, array)
        return paths


def numpy_type(name: str) -> np.dtype[Any]:
    """NumPy's type for one of Tenon's, such as "f32"."""
    return np.dtype(NUMPY_TYPES[name[0]] + name[1:])


def ask_tenon(build: Path, *words: str | Path) -> Any:
    """Runs the command-line tool, and returns its JSON."""
    done = subprocess.run(
        [build / "tenon", *words, "--json"], capture_output=True, text=True, check=False
    )
    if done.returncode != 0:
        raise BenchError(done.stderr.strip() or f"tenon ended with status {done.returncode}")
    return json.loads(done.stdout)


def locate(name: str) -> Path:
    if name in FETCHED:
        path = CACHE / FETCHED[name][0]
        if not path.exists():
            raise BenchError(f"{path} is missing; tools/compare/onnx_models.py fetches it")
        return path
    for path in [Path(name), *sorted(DATA.glob(f"models/*/{Path(name).name}"))]:
        if path.exists():
            return path
    raise BenchError(f"no such file, and no such case under {DATA / 'models'}")


def generate_input(
    value: dict[str, Any], shape: tuple[int, ...] | None, random: np.random.Generator
) -> Array:
    if shape is None and value["shape"] is None:
        raise BenchError(f"input {value['name']} has no declared shape; give --shape")
    shape = shape or tuple(1 if dim is None else dim for dim in value["shape"])
    dtype = numpy_type(value["type"])
    if value["name"] == "input_ids":
        return random.integers(100, 1000, shape).astype(dtype)
    if dtype.kind in "iu" and dtype.itemsize < 4:
        return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape).astype(dtype)
    # Other integers are masks, counts or indices, for which 1 is valid.
    return (random.random(shape) if dtype.kind in "fc" else np.ones(shape)).astype(dtype)


def load_case(workload: Workload, folder: Path) -> None:
    def arrays(role: str, count: int) -> list[Array]:
        return [np.load(folder / f"test_data_set_0/{role}_{i}.npy") for i in range(count)]

    workload.inputs = arrays("input", len(workload.input_names))
    workload.expected = arrays("output", len(workload.output_names))
    settings = folder / "data.json"
    data = json.loads(settings.read_text()) if settings.exists() else {}
    workload.rtol = data.get("rtol", workload.rtol)
    workload.atol = np.broadcast_to(data.get("atol", 1e-7), len(workload.expected)).tolist()


def load_workload(name: str, build: Path, shapes: dict[str, tuple[int, ...]]) -> Workload:
    """`name` is a model of the suite, a test case's name or folder, or a model file."""
    place = locate(name)
    files = sorted(place.glob("model.*")) if place.is_dir() else [place]
    if not files:
        raise BenchError(f"{place} holds no model")
    info = ask_tenon(build, "info", files[0], "-b", "interpreter", "--disable-passes", "all")
    workload = Workload(
        name if name in FETCHED else place.stem if place.stem != "model" else place.parent.name,
        files[0],
        [],
        [value["name"] for value in info["inputs"]],
        [value["name"] for value in info["outputs"]],
        any(row["op"] == "DynamicQuantize" for row in info["operators"]),
    )
    if (place / "test_data_set_0/output_0.npy").exists() and not shapes:
        load_case(workload, place)
    else:
        random = np.random.default_rng(0)
        shape = FETCHED[name][1] if name in FETCHED else None
        workload.inputs = [
            generate_input(value, shapes.get(value["name"], shape), random)
            for value in info["inputs"]
        ]
    return workload
