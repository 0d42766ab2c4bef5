import numpy as np
import pytest
import tenon
from graphs import linear
from numpy.testing import assert_allclose, assert_array_equal

X = np.random.default_rng(0).normal(size=(40, 3)).astype(np.float32)
TRUTH = np.float32([[1], [-2], [3]])
Y = X @ TRUTH


def trainer(**options):
    return tenon.Trainer(linear(np.zeros((3, 1), np.float32)), loss="mse", **options)


def test_a_step_follows_the_gradient():
    sgd = trainer(optimizer="sgd", learning_rate=0.1)
    gradient = -2 * X.T @ Y / len(X)
    assert_allclose(sgd.gradients(X, Y)["w"], gradient, rtol=1e-5)
    assert sgd.step(X, Y).loss == pytest.approx(np.mean(Y**2))
    assert_allclose(sgd.weights["w"], -0.1 * gradient, rtol=1e-5)


def test_fit_then_save(tmp_path):
    sgd = trainer(optimizer="sgd", learning_rate=0.1, batch_size=8)
    history = sgd.fit(X, Y, epochs=30, validation=(X[:5], Y[:5]))
    assert (len(history), history[-1].validation.rows, sgd.progress.steps) == (30, 5, 150)
    sgd.save(tmp_path / "trained.json")
    assert_allclose(tenon.load(tmp_path / "trained.json")(np.eye(3, dtype="f")), TRUTH, atol=1e-3)


def test_a_callback_can_checkpoint_and_stop(tmp_path):
    def stop_at_three(running):
        if running.progress.steps == 3:
            running.checkpoint(tmp_path / "checkpoint")
            raise KeyError("enough")

    with pytest.raises(KeyError, match="enough"):
        trainer(batch_size=8).fit(X, Y, epochs=2, callback=stop_at_three)
    resumed, straight = trainer(batch_size=8), trainer(batch_size=8)
    resumed.restore(tmp_path / "checkpoint")
    assert resumed.progress.steps == 3
    assert resumed.fit(X, Y, epochs=2) == straight.fit(X, Y, epochs=2)
    assert_array_equal(resumed.weights["w"], straight.weights["w"])


def test_mistakes():
    sgd = trainer(optimizer="sgd")
    with pytest.raises(tenon.ArgumentError, match="callback cannot"):
        sgd.fit(X, Y, callback=lambda running: running.step(X, Y))
    with pytest.raises(tenon.ArgumentError):
        sgd.evaluate(X, Y[:3])
    sgd.learning_rate = 1e30
    with pytest.raises(tenon.DivergedError):
        sgd.fit(X, Y, epochs=9)


def test_a_tflite_file_learns_digits(shared, tmp_path):
    x, y = (np.load(shared / f"digits/{name}_train.npy") for name in "xy")
    adam = tenon.Trainer(shared / "digits/mlp.tflite", learning_rate=0.01)
    adam.fit(x, y, epochs=3)
    adam.save(tmp_path / "trained.tflite")
    accuracy = np.mean(tenon.load(tmp_path / "trained.tflite")(x).argmax(1) == y)
    assert accuracy == pytest.approx(adam.evaluate(x, y).accuracy)
    assert accuracy > 0.9


def test_an_explicit_zero_is_zero():
    still = trainer(learning_rate=0)
    still.step(X, Y)
    assert still.learning_rate == 0
    assert not still.weights["w"].any()

    # With no memory in its moments, Adam moves each weight by the rate.
    signs = trainer(optimizer="adamw", learning_rate=0.25, weight_decay=0, betas=(0, 0), epsilon=0)
    signs.step(X, Y)
    signs.step(X, Y)
    assert_allclose(abs(signs.weights["w"]), 0.5, rtol=1e-6)
