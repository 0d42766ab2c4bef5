"""Life within a host process: forks, memory limits and warnings."""

import os
import pickle
import signal
import threading
import time
import warnings
from contextlib import contextmanager, suppress

import numpy as np
import onnx
import onnx.parser
import pytest
import tenon
from graphs import accumulator, doubling, linear, unary


def in_a_child(function):
    """Whether the function returns true in a forked child. An alarm ends one that hangs."""
    with warnings.catch_warnings(action="ignore"):  # Python's own, about forking with threads
        child = os.fork()
    if child == 0:
        signal.alarm(20)
        try:
            os._exit(0 if function() else 1)
        finally:
            os._exit(2)
    return os.waitpid(child, 0)[1] == 0


def is_refused(function):
    with pytest.raises(tenon.Error, match="forked"):
        function()
    return True


@contextmanager
def busy_in_another_thread(model):
    def run_for_ever():
        with suppress(tenon.CancelledError):
            model(0)

    thread = threading.Thread(target=run_for_ever)
    thread.start()
    while time.clock_gettime(time.pthread_getcpuclockid(thread.ident)) < 0.02:
        time.sleep(0.005)
    try:
        yield
    finally:
        model.cancel()
        thread.join()


def test_a_child_can_call_a_model_that_was_running_at_the_fork():
    model = doubling()
    with busy_in_another_thread(model):
        assert in_a_child(lambda: model(3) == 192 and in_a_child(lambda: model(50) == 100))
    assert model(3) == 192


def test_a_child_keeps_the_state_of_an_idle_model():
    model = accumulator()
    model(4)
    assert in_a_child(lambda: model(1) == 5)


def test_a_child_refuses_half_updated_state():
    model = doubling(with_variable=True)
    with busy_in_another_thread(model):
        assert in_a_child(lambda: is_refused(lambda: model(3)) and is_refused(model.save_state))
        assert in_a_child(lambda: model.clone()(3) == 192)


def test_a_child_refuses_a_trainer_that_was_training():
    trainer, x = tenon.Trainer(linear(np.eye(2, dtype="f")), loss="mse"), np.ones((2, 2), "f")
    paused = threading.Barrier(2)
    options = {"epochs": 1, "callback": lambda _: (paused.wait(), paused.wait())}
    thread = threading.Thread(target=trainer.fit, args=(x, x), kwargs=options)
    thread.start()
    paused.wait()
    refused = in_a_child(lambda: is_refused(lambda: trainer.step(x, x)))
    paused.wait()
    thread.join()
    assert refused and in_a_child(lambda: trainer.step(x, x).rows == 2)


def test_max_memory(tmp_path):
    unary("Neg").save(tmp_path / "model.json")
    loaded = tenon.load(tmp_path / "model.json", max_memory=1 << 20, backends="cpu")
    built, large = unary("Neg", max_memory=1 << 20), np.ones(1 << 20, np.float32)
    for model in (loaded, loaded.clone(), built, *pickle.loads(pickle.dumps([loaded, built]))):
        with pytest.raises(tenon.LimitError, match="memory limit of 1048576"):
            model(large)
        assert model([2.0]) == -2
    assert tenon.load(tmp_path / "model.json")(large).sum() == -large.size
    with pytest.raises(tenon.LimitError):
        tenon.load(tmp_path / "model.json", max_memory=100)
    with pytest.raises(tenon.ArgumentError, match="max_memory cannot be -1"):
        unary(max_memory=-1)


def test_the_librarys_warnings_are_pythons(tmp_path):
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 17]> g (float[N,2] x) => (float[N,2] y)
        <float[2,2] floor = {1,0,0,1}, float[2,2] twin = {1,0,0,1}, float[2,2] last = {1,2,3,4}>
        {w = ReduceMin(floor)  a = Max(x, w)  b = MatMul(a, twin)  y = MatMul(b, last)}""")
    (tmp_path / "data").write_bytes(np.eye(2, dtype="f").tobytes())
    for tensor in model.graph.initializer[:2]:
        tensor.ClearField("float_data")
        tensor.data_location = tensor.EXTERNAL
        tensor.external_data.add(key="location", value="data")
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    with pytest.warns(tenon.ModelWarning, match='"twin" stays frozen') as caught:
        tenon.Trainer(tmp_path / "model.onnx", loss="mse")
    assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"), pytest.raises(tenon.ModelWarning):
        tenon.Trainer(tmp_path / "model.onnx", loss="mse")
