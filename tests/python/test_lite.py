import zipfile

import numpy as np
import pytest
import tenon
from graphs import accumulator
from numpy.testing import assert_allclose, assert_array_equal
from tenon.lite import Interpreter, load_delegate


def test_streaming_state_and_reset(shared):
    case = shared / "models/advanced/wake_word_stream_int8"
    interpreter = Interpreter(model_content=(case / "model.tflite").read_bytes(), num_threads=1)
    interpreter.allocate_tensors()
    (given,), (made,) = interpreter.get_input_details(), interpreter.get_output_details()
    assert (given["dtype"], made["dtype"], made["quantization"]) == (np.int8, np.uint8, (2**-8, 0))
    for _ in range(2):
        for index in range(len(list(case.glob("test_data_set_*")))):
            data = case / f"test_data_set_{index}"
            interpreter.tensor(given["index"])()[...] = np.load(data / "input_0.npy")
            interpreter.invoke()
            expected = np.load(data / "output_0.npy")
            assert_array_equal(interpreter.get_tensor(made["index"]), expected, strict=True)
        interpreter.reset_all_variables()


def test_resizing_a_fixed_batch(shared):
    path = shared / "models/audio/anomaly_f32/model.tflite"
    interpreter = Interpreter(path)
    with pytest.raises(RuntimeError, match="strict"):
        interpreter.resize_tensor_input(0, [1, 3], strict=True)
    for rows in (3, 1, 2):
        x = np.random.default_rng(rows).random((rows, 640), np.float32)
        interpreter.resize_tensor_input(0, x.shape)
        interpreter.allocate_tensors()
        (made,) = interpreter.get_output_details()
        assert made["shape"].tolist() == [rows, 640]
        interpreter.set_tensor(0, x)
        last = tenon.load(path)(x[-1:])
        x[:] = 0  # set_tensor has made a copy
        interpreter.invoke()
        assert_allclose(interpreter.get_tensor(made["index"])[-1:], last, rtol=1e-4, atol=1e-4)


def test_a_signature_runner_resizes_by_itself(shared):
    path, x = shared / "digits/mlp.tflite", np.ones((3, 8, 8, 1), np.float32)
    interpreter = Interpreter(path)
    assert interpreter.get_input_details()[0]["shape_signature"].tolist() == [-1, 8, 8, 1]
    assert interpreter.get_signature_list()["serving_default"]["inputs"] == ["image"]
    runner = interpreter.get_signature_runner()
    (scores,) = runner(image=x).values()
    assert_array_equal(scores, tenon.load(path)(x))
    assert runner.get_input_details()["image"]["shape"].tolist() == [3, 8, 8, 1]
    with pytest.raises(ValueError, match="takes"):
        runner(picture=x)


@pytest.fixture
def adder(tmp_path):
    accumulator().save(tmp_path / "model.json")
    return Interpreter(tmp_path / "model.json")


def test_signatures_share_state(adder):
    adder.allocate_tensors()
    adder.set_tensor(0, np.float32(2))
    adder.invoke()
    adder.invoke()
    assert adder.get_signature_runner("peek")() == {"total": 4}


@pytest.mark.parametrize("dtype", ["int8", "int4"])
def test_outputs_may_change_shape(dtype, tmp_path):
    builder = tenon.Builder()
    x = builder.node("Cast", builder.input("x", dtype, [3]), to="int32")
    builder.output("places", builder.node("NonZero", x))
    builder.finish().save(tmp_path / "model.json")
    interpreter = Interpreter(tmp_path / "model.json")
    interpreter.allocate_tensors()
    for x in np.int8([[0, 5, 0], [1, 0, 0], [1, 0, -1], [0, 0, 0], [1, 1, 1]]):
        interpreter.set_tensor(0, x)
        interpreter.invoke()
        assert_array_equal(interpreter.get_tensor(1).ravel(), np.flatnonzero(x))
        assert_array_equal(interpreter.get_tensor(np.int32(0)), x)


def test_errors_have_the_familiar_types(adder, tmp_path):
    with pytest.raises(RuntimeError, match="allocate_tensors"):
        adder.invoke()
    adder.allocate_tensors()
    for mistake, message in [
        (lambda: adder.set_tensor(0, np.float64(1)), "float32, not float64"),
        (lambda: adder.set_tensor(0, np.ones(2, np.float32)), "has shape"),
        (lambda: adder.get_tensor(9), "no tensor 9"),
        (lambda: adder.get_signature_runner("other"), '"peek"'),
        (lambda: Interpreter(tmp_path / "absent"), "absent"),
        (lambda: Interpreter(), "either"),
        (lambda: load_delegate("libedgetpu.so.1"), "libedgetpu"),
    ]:
        with pytest.raises(ValueError, match=message):
            mistake()


def test_one_thread_is_the_default(tmp_path):
    accumulator().save(tmp_path / "model.json")
    for given, used in ((None, 1), (3, 3), (-1, 0)):
        interpreter = Interpreter(tmp_path / "model.json", num_threads=given)
        assert interpreter._main.model._settings.threads == used


def test_the_models_of_a_bundle_are_listed(root, tmp_path):
    bundle, names = tmp_path / "both.task", ["picture.tflite", "sound.tflite"]
    with zipfile.ZipFile(bundle, "w") as archive:
        archive.writestr("notes.txt", "no model")
        for name in names:
            archive.write(root / "tests/cli/data" / name, name)
    assert tenon.list_bundle(bundle) == names
    assert tenon.load(bundle / names[1]).format == "tflite"
    assert tenon.list_bundle(bundle / names[1]) == []
    with pytest.raises(tenon.FileError, match=r"absent\.task"):
        tenon.list_bundle(tmp_path / "absent.task")
