"""Values, bindings and errors. Where ONNX Runtime is installed, it must pass the same tests."""

import importlib
import json
import pickle
import queue

import numpy as np
import onnx
import onnx.parser
import pytest
import tenon
from numpy.testing import assert_array_equal
from tenon import ort as ours

X = np.float32([[1, 2], [3, 4], [5, 6]])


def model_of(graph, ir_version=8):
    header = f'<ir_version: {ir_version}, opset_import: ["" : 17]>'
    return onnx.parser.parse_model(f"{header} g {graph}").SerializeToString()


TWO = model_of("""(float[n, 2] x) => (float[n, 2] negated, int64[2] shape) {
    negated = Neg(x)
    shape = Shape(x)
}""")
CACHE = model_of("""(float[4] past, int64[1, 1] at, float[1] new) => (float[4] present) {
    present = ScatterND(past, at, new)
}""")
OFFSET = "(float[2] x, float[2] w) => (float[2] y) <float[2] w = {10, 20}> {y = Add(x, w)}"


@pytest.fixture(params=["tenon.ort", "onnxruntime"])
def ort(request):
    return pytest.importorskip(request.param)


@pytest.fixture
def errors(ort):
    return importlib.import_module(f"{ort.__name__}.capi.onnxruntime_pybind11_state")


def place_of(array):
    return "cpu", 0, array.dtype.type, array.shape, array.ctypes.data


def test_a_value_shares_its_array(ort):
    array = X.copy()
    value = ort.OrtValue.ortvalue_from_numpy(array)
    assert (value.shape(), value.data_type(), value.element_type()) == ([3, 2], "tensor(float)", 1)
    assert (value.data_ptr(), value.tensor_size_in_bytes()) == (array.ctypes.data, 24)
    assert value.is_tensor() and value.has_value() and value.device_name() == "cpu"
    value.update_inplace(2 * X)
    assert_array_equal(array, 2 * X)
    assert_array_equal(np.from_dlpack(value), 2 * X)
    session = ort.InferenceSession(TWO)
    assert_array_equal(session.run(["negated"], {"x": value})[0], -2 * X)
    shape, negated = session.run_with_ort_values(["shape", "negated"], {"x": value})
    assert (shape.numpy().tolist(), negated.data_type()) == ([3, 2], "tensor(float)")
    with pytest.raises(RuntimeError):
        value.update_inplace(X[:1])
    with pytest.raises(RuntimeError):
        ort.OrtValue.ortvalue_from_numpy(X, "cuda", 0)


def test_addresses_are_bound_anew_for_each_shape(ort):
    session = ort.InferenceSession(TWO)
    binding, results = session.io_binding(), []
    binding.bind_output("shape")
    for rows in (3, 0, 1):
        given, negated = X[:rows], np.zeros((rows, 2), np.float32)
        binding.bind_input("x", *place_of(given))
        binding.bind_output("negated", *place_of(negated))
        binding.bind_output("shape")
        session.run_with_iobinding(binding)
        assert binding.copy_outputs_to_cpu()[0].tolist() == [rows, 2]
        results.append(negated)
    session.run(None, {"x": 7 * X[:1]})  # an ordinary run leaves the bound memory alone
    assert_array_equal(np.concatenate(results), -X[[0, 1, 2, 0]])
    binding.clear_binding_outputs()
    with pytest.raises(RuntimeError):
        session.run_with_iobinding(binding)


def test_one_buffer_is_updated_in_place(ort):
    session, cache = ort.InferenceSession(CACHE), np.zeros(4, np.float32)
    binding, value = ort.IOBinding(session), ort.OrtValue.ortvalue_from_numpy(cache)
    binding.bind_ortvalue_input("past", value)
    binding.bind_ortvalue_output("present", value)
    for at in (2, 0):
        binding.bind_cpu_input("at", np.int64([[at]]))
        binding.bind_cpu_input("new", np.float32([at + 1]))
        session.run_with_iobinding(binding)
    assert cache.tolist() == [1, 0, 3, 0]
    assert binding.get_outputs()[0].data_ptr() == cache.ctypes.data


@pytest.mark.parametrize("shape", [(2, 2), (4, 2), (6,)])
def test_an_output_of_another_shape_is_refused(ort, shape):
    session, memory = ort.InferenceSession(TWO), np.zeros(16, np.float32)
    binding = session.io_binding()
    binding.bind_cpu_input("x", X)
    binding.bind_output("negated", "cpu", 0, np.float32, shape, memory.ctypes.data)
    with pytest.raises(RuntimeError):
        session.run_with_iobinding(binding)
    assert not memory[np.prod(shape) :].any()
    assert_array_equal(session.run(None, {"x": X})[0], -X)


def test_bfloat16_is_bound_as_its_bits(ort):
    session = ort.InferenceSession(
        model_of("""(bfloat16[2] x) => (bfloat16[2] y) {
            wide = Cast<to = 1>(x)
            twice = Add(wide, wide)
            y = Cast<to = 16>(twice)
        }""")
    )
    x, y, binding = np.uint16([0x3F80, 0xC000]), np.zeros(2, np.uint16), session.io_binding()
    binding.bind_ortvalue_input("x", ort.OrtValue.ortvalue_from_numpy_with_onnx_type(x, 16))
    binding.bind_output("y", "cpu", 0, 16, [2], y.ctypes.data)
    session.run_with_iobinding(binding)
    assert y.tolist() == [0x4000, 0xC080]


def test_a_scalar_may_have_a_dimension(ort):
    session = ort.InferenceSession(
        model_of("(float[2] x, float s) => (float[2] y) {y = Mul(x, s)}")
    )
    for scalar in (np.float32([3]), np.array(3, np.float32), [3.0]):
        assert session.run(None, {"x": X[0], "s": scalar})[0].tolist() == [3, 6]
    assert session.run(None, {"x": X[0], "s": X[:2, :1]})[0].tolist() == [[1, 2], [3, 6]]


def test_a_scalars_rank_reaches_the_outputs(ort):
    session = ort.InferenceSession(model_of("(float s) => (float y) {y = Neg(s)}"))
    for shape in [(1,), (), (1, 1), (1,)]:
        assert session.run(None, {"s": np.ones(shape, np.float32)})[0].shape == shape
    counter = model_of(
        "(int64 n) => (int64[?] y) <int64 a = {0}, int64 b = {1}> {y = Range(a, n, b)}"
    )
    assert ort.InferenceSession(counter).run(None, {"n": np.int64([2])})[0].tolist() == [0, 1]


def test_the_cpu_can_be_chosen_as_a_device(ort):
    options = ort.SessionOptions()
    (cpu,) = [d for d in ort.get_ep_devices() if d.ep_name == "CPUExecutionProvider"]
    assert cpu.device.type == ort.OrtHardwareDeviceType.CPU
    options.add_provider_for_devices([cpu], {})
    assert_array_equal(ort.InferenceSession(TWO, options).run(None, {"x": X})[0], -X)


def test_loading_can_be_cancelled(ort, errors):
    options = ort.SessionOptions()
    options.set_load_cancellation_flag(True)
    with pytest.raises(errors.ModelLoadCanceled):
        ort.InferenceSession(TWO, options)


def test_an_initializer_that_is_an_input_can_be_fed(ort, tmp_path):
    (tmp_path / "model.onnx").write_bytes(model_of(OFFSET))
    session = ort.InferenceSession(tmp_path / "model.onnx")
    assert session._model_path == str(tmp_path / "model.onnx")
    assert [arg.name for arg in session.get_inputs()] == ["x"]
    (w,) = session.get_overridable_initializers()
    assert (w.name, w.type, w.shape) == ("w", "tensor(float)", [2])
    for more, expected in [({"w": X[1]}, [4, 6]), ({}, [11, 22]), ({"w": X[2]}, [6, 8])]:
        assert session.run(None, {"x": X[0]} | more)[0].tolist() == expected
    assert not ort.InferenceSession(model_of(OFFSET, ir_version=3)).get_overridable_initializers()


def test_a_scalar_initializer_can_be_fed_in_any_shape(ort):
    model = model_of("(float[2] x, float w) => (float[2] y) <float w = {2}> {y = Mul(x, w)}")
    session = ort.InferenceSession(model)
    for w, expected in [(np.float32([3]), [3, 6]), (X[1], [3, 8]), (None, [2, 4])]:
        assert session.run(None, {"x": X[0], "w": w})[0].tolist() == expected


def test_what_nothing_reads_may_be_left_out(ort):
    session = ort.InferenceSession(
        model_of("(float[2] x, int64[n, 3] u) => (float[2] y) {y = Neg(x)}")
    )
    binding = session.io_binding()
    binding.bind_cpu_input("x", X[0])
    binding.bind_output("y")
    session.run_with_iobinding(binding)
    assert_array_equal(binding.copy_outputs_to_cpu()[0], -X[0])
    assert_array_equal(ort.InferenceSession(TWO).run(None, {"x": X, "other": None})[0], -X)


def test_the_native_objects_can_be_reached(ort):
    session = ort.InferenceSession(TWO)
    assert session._sess.inputs_meta[0].name == "x"
    assert_array_equal(session._sess.run(["negated"], {"x": X}, None)[0], -X)
    assert_array_equal(ort.OrtValue(ort.OrtValue.ortvalue_from_numpy(X)._ortvalue).numpy(), X)


def test_errors_have_onnx_runtimes_classes(ort, errors, tmp_path):
    with pytest.raises(errors.NoSuchFile):
        ort.InferenceSession(tmp_path / "absent.onnx")
    with pytest.raises(errors.InvalidProtobuf):
        ort.InferenceSession(TWO[:-9])
    session, options = ort.InferenceSession(TWO), ort.RunOptions()
    for outputs, feed in [(["y"], {}), (None, {"x": X[0]}), (None, {"x": X.astype(int)})]:
        with pytest.raises(errors.InvalidArgument):
            session.run(outputs, {"x": X} | feed)
    with pytest.raises(ValueError):
        session.run(None, {})
    options.terminate = True
    with pytest.raises(errors.Fail):
        session.run(None, {"x": X}, options)


def test_an_error_is_tenons_too_and_can_be_pickled():
    with pytest.raises(tenon.FormatError) as caught:
        ours.InferenceSession(TWO[:-9])
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), str(copy)) == (caught.type, str(caught.value))


def test_run_async_calls_back(ort):
    session, calls = (
        ort.InferenceSession(TWO, with_options(ort, intra_op_num_threads=2)),
        queue.Queue(),
    )
    session.run_async(["shape"], {"x": X}, lambda *given: calls.put(given), "mine")
    results, data, message = calls.get(timeout=60)
    assert (results[0].tolist(), data, message) == ([3, 2], "mine", "")


def with_options(ort, **settings):
    options = ort.SessionOptions()
    for name, value in settings.items():
        setattr(options, name, value)
    return options


def test_a_named_dimension_is_fixed(ort, errors):
    options = ort.SessionOptions()
    options.add_free_dimension_override_by_name("n", 3)
    session = ort.InferenceSession(TWO, options)
    assert session.get_inputs()[0].shape == session.get_outputs()[0].shape == [3, 2]
    with pytest.raises(errors.InvalidArgument):
        session.run(None, {"x": X[:1]})


def test_the_files_that_options_ask_for_are_written(ort, tmp_path):
    copy, prefix = str(tmp_path / "copy.onnx"), str(tmp_path / "trace")
    options = with_options(
        ort, optimized_model_filepath=copy, enable_profiling=True, profile_file_prefix=prefix
    )
    session = ort.InferenceSession(TWO, options)
    session.run(None, {"x": X})
    with open(session.end_profiling()) as trace:
        assert "Neg" in [event["args"].get("op_name") for event in json.load(trace)]
    assert_array_equal(ort.InferenceSession(copy).run(None, {"x": X})[0], -X)


def test_a_gpu_provider_gives_a_warning_and_the_cpu(ort):
    with pytest.warns(UserWarning, match="Specified provider 'CUDAExecutionProvider' is not in"):
        session = ort.InferenceSession(TWO, providers=[("CUDAExecutionProvider", {"device_id": 0})])
    assert session.get_providers() == ["CPUExecutionProvider"]


def test_what_tenon_lacks_is_named():
    with pytest.raises(tenon.UnsupportedError, match="Tenon has no SparseTensor"):
        ours.SparseTensor.sparse_coo_from_numpy([2], X[0], np.int64([0, 1]), None)
