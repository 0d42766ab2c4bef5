import numpy as np
import pytest
import tenon
from graphs import doubling
from numpy.testing import assert_allclose, assert_array_equal


def test_attributes_of_each_kind():
    builder = tenon.Builder()
    x = builder.input("x", "float32", [1, 4, 1])
    pooled = builder.node("Pool", x, kind="max", kernel=[2], strides=(2,), name="pool")
    assert (pooled.spec.shape, pooled.spec.dtype) == ((1, 2, 1), np.float32)
    builder.output("leaky", builder.node("LeakyRelu", pooled, alpha=0.5))
    builder.output("whole", builder.node("Cast", pooled, to=np.int16))
    leaky, whole = builder.finish()([[[-6], [-4], [1], [3]]])
    assert_allclose(leaky.ravel(), [-2, 3])
    assert_array_equal(whole.ravel(), np.int16([-4, 3]), strict=True)


def test_quantized_outputs_take_types():
    quantization = tenon.Quantization((0.5,), (3,))
    builder = tenon.Builder()
    x = builder.input("x", "int8", [2], quantization=tenon.Quantization((1.0,), (0,)))
    builder.output("y", builder.node("Add", x, x, types=[("int8", quantization)]))
    model = builder.finish()
    assert model.outputs[0].quantization == quantization
    assert model([1, -2]).tolist() == [7, -5]


def test_a_loop_survives_saving(tmp_path):
    doubling().save(tmp_path / "loop.json")
    assert tenon.load(tmp_path / "loop.json")(3) == 192


@pytest.mark.parametrize(
    ("add", "message"),
    [
        (lambda b, x: b.node("Nothing", x), "no operator 'Nothing'"),
        (lambda b, x: b.node("Softmax", x, axes=1), "no attribute 'axes'"),
        (lambda b, x: b.node("Pool", x, kind="median"), "one of .*max"),
        (lambda b, x: b.node("Add", x, [1.0, 2.0, 3.0]), "Add"),
        (lambda b, x: b.node("Neg", tenon.Builder().constant(1.0)), "not come from this builder"),
        (lambda b, x: b.node("While", x, condition=x, body=x), "graph"),
        (lambda b, x: b.input("when", "datetime64[s]", []), "no tensors of"),
        (lambda b, x: (b.output("y", x), b.finish(), b.node("Neg", x)), "has finished"),
    ],
)
def test_mistakes_are_reported_at_once(add, message):
    builder = tenon.Builder()
    with pytest.raises(ValueError, match=message):
        add(builder, builder.input("x", "float32", [2]))
