import multiprocessing
import pickle
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
import tenon
from graphs import accumulator, doubling, linear, sum_and_difference, unary
from numpy.testing import assert_array_equal


def test_a_real_model_from_a_path_and_from_bytes(shared):
    case = shared / "models/audio/kws_int8"
    x, y = (np.load(case / f"test_data_set_0/{name}_0.npy") for name in ("input", "output"))
    for origin in (case / "model.tflite", (case / "model.tflite").read_bytes()):
        model = tenon.load(origin)
        assert_array_equal(model(x), y, strict=True)
    assert (model.format, model.inputs[0].dtype) == ("tflite", np.int8)
    assert model.outputs[0].quantization == tenon.Quantization((1 / 256,), (-128,))


def test_inputs_by_position_and_name():
    model = sum_and_difference()
    assert model([5], [2]) == model([5], b=[2]) == model(b=[2], a=[5]) == (7, 3)
    assert model.run({"a": [5], "b": [2]}) == {"sum": 7, "difference": 3}
    with pytest.raises(tenon.ArgumentError, match="given twice"):
        model([5], a=[2])
    with pytest.raises(tenon.ArgumentError, match="takes 2 inputs, not 3"):
        model([1], [2], [3])
    with pytest.raises(tenon.NotFoundError, match='"c"; the model has "a", "b"'):
        model(c=[1])


def test_errors_carry_the_message(tmp_path):
    with pytest.raises(tenon.FileError, match=r"absent\.onnx"):
        tenon.load(tmp_path / "absent.onnx")
    with pytest.raises(tenon.FormatError):
        tenon.load(b"\xff" * 64)
    with pytest.raises(tenon.Error, match="nowhere"):
        unary(backends="nowhere")
    with pytest.raises(TypeError, match="no option 'thread'"):
        unary(thread=1)


@pytest.mark.parametrize("backend", ["cpu", "interpreter"])
def test_backends_and_profile(backend):
    assert backend in [found.name for found in tenon.backends() if not found.problem]
    model = unary("Tanh", backends=[f"{backend}:threads=1"], profile=True)
    for _ in range(3):
        model([1.0])
    assert [(place.node.op, place.backend) for place in model.placements()] == [("Tanh", backend)]
    (step,) = model.profile(reset=True)
    assert (step.backend, step.calls, step.nodes[0].op) == (backend, 3, "Tanh")
    assert sum(step.calls for step in model.profile()) == 0


def test_shapes_override_the_model():
    model = unary("Neg", shape=[2], shapes={"x": [None, 1]})
    assert model.inputs[0].shape == (None, 1)
    assert model([[1], [2], [3]]).tolist() == [[-1], [-2], [-3]]


def test_names_cannot_drive_a_terminal():
    builder = tenon.Builder()
    builder.output("y\x9b", builder.node("Neg", builder.input("é\x1b[2J\n", "float32", [])))
    assert repr(builder.finish()) == "<tenon.Model (é?[2J?: f32 ()) -> (y?: f32 ())>"


def test_state():
    model = accumulator()
    peek = model.signature("peek")
    assert (model(2), model(3), peek()) == (2, 5, 5)
    state = model.save_state()
    assert model.clone()(1) == 1
    model.reset_state()
    assert peek() == 0
    model.restore_state(state)
    assert model(1) == 6
    with pytest.raises(tenon.Error):
        model.restore_state(state[:-1])


def test_another_thread_runs_during_a_call_and_can_cancel_it():
    model = doubling(timeout=60)
    threading.Timer(0.05, model.cancel).start()
    with pytest.raises(tenon.CancelledError):
        model(0)
    assert model(3) == 192


def test_timeout():
    with pytest.raises(tenon.TimedOutError, match="the run"):
        doubling(timeout=0.5).clone()(0)
    with pytest.raises(tenon.TimedOutError, match="compiling"):
        doubling(timeout=1e-9)
    with pytest.raises(tenon.ArgumentError, match="timeout cannot be -1"):
        doubling(timeout=-1)


def test_threads_may_share_one_model():
    negate, total = unary("Neg"), accumulator()

    def work(number):
        x = np.full(number * 1000, number, np.float32)
        for _ in range(100):
            assert np.array_equal(negate(x), -x)
            total(1)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(1, 5)))
    assert total(0) == 400


def test_a_pickle_keeps_state_and_large_weights():
    model = accumulator()
    model(4)
    assert pickle.loads(pickle.dumps(model))(1) == 5
    weights = np.arange(4096, dtype=np.float32).reshape(64, 64)
    assert_array_equal(pickle.loads(pickle.dumps(linear(weights)))(np.eye(64, dtype="f")), weights)


def test_a_pickle_needs_no_file(shared, tmp_path):
    path = shutil.copy(shared / "digits/mlp.tflite", tmp_path / "mlp.tflite")
    model, x = tenon.load(path, backends="interpreter"), np.ones((2, 8, 8, 1), np.float32)
    before = pickle.dumps(model)
    path.unlink()
    assert pickle.loads(before).format == "tflite"
    for copy in map(pickle.loads, (before, pickle.dumps(model))):
        assert_array_equal(copy(x), model(x))
        assert copy.placements()[0].backend == "interpreter"


def test_models_travel_to_workers():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert list(pool.map(doubling(), [3, 50])) == [192, 100]


def test_the_dask_example(root, tmp_path):
    for name in ("a.png", "b.png"):
        shutil.copy(root / "tools/demo/three.png", tmp_path / name)
    example, model = root / "docs/examples/dask_scoring.py", root / "tools/demo/digits.json"
    assert subprocess.check_output([sys.executable, example, model, tmp_path], timeout=300) == (
        b"a.png 3\nb.png 3\n"
    )
