"""`python -m tenon.ort`, `python -m tenon.lite` and their `install` functions."""

import os
import subprocess
import sys

import pytest

WITH_CHILDREN = """
import importlib.metadata, multiprocessing, subprocess, sys
import onnxruntime.capi.onnxruntime_pybind11_state
from onnxruntime.transformers.io_binding_helper import TypeHelper

def owner():
    return onnxruntime.InferenceSession.__module__.split(".")[0]

if __name__ == "__main__":
    assert importlib.metadata.version("onnxruntime") == onnxruntime.__version__
    assert TypeHelper.ort_type_to_numpy_type("tensor(float)").__name__ == "float32"
    print(owner(), sys.argv[1:], sys.flags.dont_write_bytecode)
    for method in ("spawn", "forkserver"):
        with multiprocessing.get_context(method).Pool(1) as pool:
            print(pool.apply(owner), flush=True)
    subprocess.run([sys.executable, "-c", "import program; print(program.owner())"])
    sys.exit(7)
"""


@pytest.fixture
def python(tmp_path):
    """Runs Python with a mock of the real package, which has a tool, before any other."""
    real = tmp_path / "real/onnxruntime"
    (real / "capi").mkdir(parents=True)
    (real / "__init__.py").write_text("__version__ = 'real'")
    (real / "capi/__init__.py").write_text("raise SystemExit('the real library was loaded')")
    (real / "tool.py").write_text("from onnxruntime.capi._pybind_state import get_build_info")
    folders = os.pathsep.join([str(real.parent), *filter(None, sys.path)])

    def run(*arguments):
        command, environment = [sys.executable, *arguments], os.environ | {"PYTHONPATH": folders}
        return subprocess.run(
            command, cwd=tmp_path, env=environment, check=False, capture_output=True, text=True
        )

    return run


def test_a_program_and_its_children_get_tenon(python, tmp_path):
    (tmp_path / "program.py").write_text(WITH_CHILDREN)
    done = python("-Bm", "tenon.ort", "program.py", "-m", "a b")
    assert done.stdout.splitlines() == ["tenon ['-m', 'a b'] 1", *["tenon"] * 3], done.stderr
    assert done.returncode == 7


def test_a_module_can_use_the_real_packages_tools(python, tmp_path):
    (tmp_path / "program.py").write_text("import onnxruntime.tool as t; print(t.get_build_info())")
    assert python("-m", "tenon.ort", "-m", "program").stdout.startswith("Tenon")


def test_install_must_come_before_the_import(python):
    show = "import onnxruntime; print(onnxruntime.__version__)"
    twice = f"import tenon.ort as t; t.install(); {show}; t.install(); print(t.__version__)"
    first, second = python("-c", twice).stdout.split()
    assert first == second != "real"
    done = python("-c", f"import tenon.ort; {show}; tenon.ort.install()")
    assert done.stdout == "real\n"
    assert "onnxruntime is already imported" in done.stderr


def test_both_of_tensorflow_lites_packages_are_switched(python):
    program = """import importlib, importlib.metadata, tenon.lite
for name in ("tflite_runtime", "ai_edge_litert"):
    assert importlib.metadata.version(name) == importlib.import_module(name).__version__
    print(importlib.import_module(name + ".interpreter").Interpreter is tenon.lite.Interpreter)"""
    done = python("-m", "tenon.lite", "-c", program)
    assert done.stdout.split() == ["True", "True"], done.stderr
