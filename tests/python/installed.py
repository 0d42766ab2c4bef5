"""Checks the package as pip installed it. wheel.sh runs this."""

import importlib.metadata
import importlib.util
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import tenon

ROOT = Path(__file__).parents[2]
PACKAGE = Path(tenon.__file__).resolve().parent
SYSTEM = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|gcc_s|OpenCL))\.so")


def output_of(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


assert PACKAGE.is_relative_to(Path(sys.prefix).resolve()), PACKAGE
assert (PACKAGE / "py.typed").exists() and (PACKAGE / "_core.pyi").exists()
needs = [need for need in importlib.metadata.requires("tenon-runtime") if "extra ==" not in need]
assert [re.match(r"\w+", need)[0] for need in needs] == ["numpy", "jinja2"]
assert importlib.metadata.version("tenon-runtime") == tenon.__version__

for file in [*PACKAGE.rglob("*.so*"), PACKAGE / "_native/tenon"]:
    for name, path in re.findall(r"(\S+) => (\S+)", output_of("ldd", file)):
        assert SYSTEM.match(name) or Path(path).resolve().is_relative_to(PACKAGE), (file, path)
    for search_path in re.findall(r"R(?:UN)?PATH.*\[(.*)\]", output_of("readelf", "-d", file)):
        assert search_path in ("$ORIGIN", "$ORIGIN/_native"), (file, search_path)

found = {backend.name: backend for backend in tenon.backends()}
for name in ("cpu", "interpreter"):
    assert Path(found[name].file).resolve().is_relative_to(PACKAGE) and not found[name].problem

assert importlib.util.find_spec("onnxruntime") is None
for switch, module in [("ort", "onnxruntime.transformers"), ("lite", "tflite_runtime.interpreter")]:
    output_of(sys.executable, "-m", f"tenon.{switch}", "-c", f"import {module}")

demo = ROOT / "tools/demo"
tool = Path(sys.executable).with_name("tenon")
output_of(tool, "run", demo / "digits.json", "-i", demo / "three.png", "-o", "scores")
assert np.load("scores/output_0.npy").argmax() == 3
digits = tenon.load(demo / "digits.json")
blank = np.zeros([dim or 1 for dim in digits.inputs[0].shape], np.float32)
np.testing.assert_allclose(digits(blank).sum(), 1, rtol=1e-5)

case = Path(os.environ.get("TENON_TEST_DATA", ROOT.parent / "shared"), "models/audio/kws_int8")
if case.is_dir():
    result = tenon.load(case / "model.tflite")(np.load(case / "test_data_set_0/input_0.npy"))
    np.testing.assert_array_equal(result, np.load(case / "test_data_set_0/output_0.npy"))
else:
    print(f"skipped {case}: it is absent")
print(f"ok {PACKAGE}")
