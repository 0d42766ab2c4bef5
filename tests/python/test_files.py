import pickle

import numpy as np
import pytest
import tenon
from graphs import linear
from numpy.testing import assert_array_equal


def saved(folder, width):
    linear(np.ones((width, width), np.float32)).save(folder / "m.json")
    return folder / "m.json", np.ones((1, width), np.float32)


@pytest.mark.parametrize("backend", ["interpreter", "cpu"])
def test_a_model_outlives_its_files(tmp_path, backend):
    path, x = saved(tmp_path, 64)
    model = tenon.load(path, backends=backend)
    weights = tmp_path / "m.safetensors"
    weights.write_bytes(bytes(weights.stat().st_size))
    assert_array_equal(model(x), 64 * x)
    assert_array_equal(pickle.loads(pickle.dumps(model))(x), 64 * x)


def test_a_save_says_that_packed_weights_changed(tmp_path):
    path, x = saved(tmp_path, 1024)
    model = tenon.load(path)
    weights = tmp_path / "m.safetensors"
    weights.write_bytes(bytes(weights.stat().st_size))
    assert_array_equal(model(x), 1024 * x)
    with pytest.raises(tenon.Error, match="the file changed"):
        model.save(tmp_path / "copy.json")


def test_a_mapping_can_be_asked_for(tmp_path):
    path, x = saved(tmp_path, 64)
    assert_array_equal(tenon.load(path, mmap=True)(x), 64 * x)


def test_a_save_keeps_modes_and_other_files(tmp_path):
    (tmp_path / "m.json").touch(0o600)
    (tmp_path / "m.safetensors").write_text("precious")
    with pytest.warns(tenon.ModelWarning, match="m.2.safetensors"):
        path, x = saved(tmp_path, 64)
    assert (tmp_path / "m.safetensors").read_text() == "precious"
    assert path.stat().st_mode & 0o777 == 0o600
    assert_array_equal(tenon.load(path)(x), 64 * x)


@pytest.mark.parametrize("name", ["m.onnx", "m.TFLite"])
def test_json_does_not_replace_a_model_of_another_format(tmp_path, name):
    (tmp_path / name).write_text("precious")
    with pytest.raises(tenon.ArgumentError, match="JSON form"):
        linear(np.ones((2, 2), np.float32)).save(tmp_path / name)
    assert (tmp_path / name).read_text() == "precious"
