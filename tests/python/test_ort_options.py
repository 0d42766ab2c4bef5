import pickle
import subprocess
import sys
import threading

import numpy as np
import onnx
import onnx.parser
import pytest
import tenon
from tenon import ort


def parse(graph):
    return onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> g {graph}')


WEIGHTED = parse("""(float[2] x, bool b) => (float[2] y) <float[2] w = {1, 1}, float[2] v = {5, 5}> {
    c = Constant<value = float[2] {0, 0}>()
    z = If(b) <then_branch = t () => (float[2] r) <float[2] u = {0, 0}> {r = Identity(u)},
               else_branch = e () => (float[2] r) {r = Identity(x)}>
    p = Mul(x, w)
    y = Sum(p, v, c, z)
}""")
FEED = {"x": np.float32([1, 2]), "b": np.array(True)}
ENDLESS = parse("""(bool b) => (bool y) {
    y = Loop("", b, b) <body = l (int64 i, bool c, bool v) => (bool d, bool w) {
        d = Identity(c)
        w = Identity(v)
    }>
}""").SerializeToString()


@pytest.fixture(params=["tenon.ort", "onnxruntime"])
def maker(request):
    """The module that the options come from."""
    return pytest.importorskip(request.param)


def with_initializers(maker, **numbers):
    options = maker.SessionOptions()
    for name, values in numbers.items():
        options.add_initializer(name, maker.OrtValue.ortvalue_from_numpy(np.float32(values)))
    return options


def test_initializers_replace_the_models(maker):
    options = with_initializers(maker, w=[2, 3], c=[10, 20], u=[100, 200], of_another_model=[1])
    session = ort.InferenceSession(WEIGHTED.SerializeToString(), options)
    assert session.run(None, FEED)[0].tolist() == [117, 231]
    with pytest.raises(tenon.ArgumentError, match=r'"w" is f32\[2\] in the model, not f32\[1\]'):
        ort.InferenceSession(WEIGHTED.SerializeToString(), with_initializers(maker, w=[1]))
    with pytest.raises(tenon.FormatError):
        ort.InferenceSession(WEIGHTED.SerializeToString()[:-30], options)


def test_a_sparse_initializer_is_replaced_only_by_its_own_type(maker):
    model = parse("(float[2] x) => (float[2] y) { y = Mul(x, w) }")
    values, indices = (
        onnx.numpy_helper.from_array(x, "w") for x in (np.float32([5]), np.int64([1]))
    )
    model.graph.sparse_initializer.append(onnx.helper.make_sparse_tensor(values, indices, [2]))
    session = ort.InferenceSession(model.SerializeToString(), with_initializers(maker, w=[2, 3]))
    assert session.run(None, {"x": np.float32([1, 1])})[0].tolist() == [2, 3]
    with pytest.raises(tenon.ArgumentError, match=r'"w" is f32\[2\] in the model, not f32\[1\]'):
        ort.InferenceSession(model.SerializeToString(), with_initializers(maker, w=[1]))


def save_with_external_data(folder):
    model, path = onnx.load_from_string(WEIGHTED.SerializeToString()), folder / "model.onnx"
    for tensor in model.graph.initializer:
        tensor.CopyFrom(
            onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor), tensor.name)
        )
    onnx.save(model, path, save_as_external_data=True, location="data", size_threshold=0)
    return model, path


def test_external_data_of_a_model_in_memory(maker, tmp_path):
    contents = save_with_external_data(tmp_path)[1].read_bytes()
    in_folder, in_memory = maker.SessionOptions(), maker.SessionOptions()
    key = "session.model_external_initializers_file_folder_path"
    in_folder.add_session_config_entry(key, str(tmp_path))
    data = (tmp_path / "data").read_bytes()
    in_memory.add_external_initializers_from_files_in_memory(["data"], [data], [len(data)])
    for options in (in_folder, in_memory):
        assert ort.InferenceSession(contents, options).run(None, FEED)[0].tolist() == [6, 7]


def test_an_optimized_model_has_its_weights_inside(tmp_path):
    options = with_initializers(ort, w=[2, 3], c=[10, 20], u=[100, 200])
    options.optimized_model_filepath = str(tmp_path / "copy.onnx")
    ort.InferenceSession(save_with_external_data(tmp_path)[1], options)
    session = ort.InferenceSession((tmp_path / "copy.onnx").read_bytes())
    assert session.run(None, FEED)[0].tolist() == [117, 231]


def test_initializers_beside_external_data(maker, tmp_path):
    model, path = save_with_external_data(tmp_path)
    session = ort.InferenceSession(path, with_initializers(maker, w=[2, 3]))
    assert session.run(None, FEED)[0].tolist() == [7, 11]

    options, value = maker.SessionOptions(), maker.OrtValue.ortvalue_from_numpy(np.float32([3, 4]))
    options.add_external_initializers(["w", "v"], [value, value])
    assert ort.InferenceSession(path.read_bytes(), options).run(None, FEED)[0].tolist() == [6, 12]
    options.add_external_initializers(["typo"], [value])
    with pytest.raises(tenon.NotFoundError, match="typo"):
        ort.InferenceSession(path, options)

    (tmp_path / "inner").mkdir()
    model.graph.initializer[1].external_data[0].value = "../data"
    (tmp_path / "inner/model.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(tenon.FormatError, match="leaves the model's folder"):
        ort.InferenceSession(tmp_path / "inner/model.onnx", with_initializers(maker, w=[2, 3]))


def test_pickled_options_keep_their_initializers():
    options = pickle.loads(pickle.dumps(with_initializers(ort, w=[2, 3])))
    session = ort.InferenceSession(WEIGHTED.SerializeToString(), options)
    assert session.run(None, FEED)[0].tolist() == [7, 11]


@pytest.mark.parametrize("order", ["onnxruntime, tenon.ort", "tenon.ort, onnxruntime"])
def test_real_options_are_seen_in_either_order_of_imports(order):
    pytest.importorskip("onnxruntime")
    program = f"""import sys, numpy as np, {order}
options, w = onnxruntime.SessionOptions(), np.float32([2, 3])
options.add_initializer("w", onnxruntime.OrtValue.ortvalue_from_numpy(w))
session = tenon.ort.InferenceSession(sys.stdin.buffer.read(), options)
print(session.run(None, dict(x=[1, 2], b=True))[0].tolist())"""
    command = [sys.executable, "-Werror::UserWarning", "-c", program]
    assert subprocess.check_output(command, input=WEIGHTED.SerializeToString()) == b"[7.0, 11.0]\n"


def test_terminate_ends_runs_until_it_is_cleared(maker):
    session, options = ort.InferenceSession(ENDLESS), maker.RunOptions()
    threading.Timer(0.05, setattr, (options, "terminate", True)).start()
    for goes_on in (True, False):
        with pytest.raises(tenon.CancelledError):
            session.run(None, {"b": goes_on}, options)
    assert session.run(None, {"b": False}) == [False]
    options.terminate = False
    assert session.run(None, {"b": False}, options) == [False]


def test_a_setting_that_changes_results_is_refused(maker):
    options = maker.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_session_config_entry("session.set_denormal_as_zero", "0")
    ort.InferenceSession(ENDLESS, options)
    options.add_session_config_entry("optimization.enable_gelu_approximation", "1")
    with pytest.raises(tenon.UnsupportedError, match="enable_gelu_approximation"):
        ort.InferenceSession(ENDLESS, options)


def test_quantized_groups_stay_apart_if_asked(maker):
    model = parse("""(uint8[8] a, uint8[8] b) => (uint8[8] y) <float s = {0.1}, uint8 z = {3}> {
        p = DequantizeLinear(a, s, z)
        q = DequantizeLinear(b, s, z)
        r = Add(p, q)
        y = QuantizeLinear(r, s, z)
    }""").SerializeToString()

    def is_fused(options):
        places = ort.InferenceSession(model, options)._programs.declared.first.placements()
        return "Dequantize" not in [place.node.op for place in places]

    basic, apart = maker.SessionOptions(), maker.SessionOptions()
    basic.graph_optimization_level = maker.GraphOptimizationLevel.ORT_ENABLE_BASIC
    apart.add_session_config_entry("session.disable_quant_qdq", "1")
    assert [is_fused(options) for options in (None, basic, apart)] == [True, False, False]
