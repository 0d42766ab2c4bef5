"""Converts small Keras models with TensorFlow's converter, in each of its quantization modes."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf
from export_cases import Feeds, export_all, normal
from keras import layers


def inverted_residual(x: Any) -> Any:
    x = layers.Conv2D(16, 3, 2, "same", activation="hard_swish")(x)
    y = layers.ReLU(6)(layers.BatchNormalization()(layers.Conv2D(72, 1)(x)))
    y = layers.DepthwiseConv2D(5, padding="same", activation="swish")(y)
    gate = layers.Dense(72, "sigmoid")(layers.GlobalAveragePooling2D(keepdims=True)(y))
    x = x + layers.Conv2D(16, 1)(y * gate)
    return layers.Dense(100)(layers.GlobalMaxPooling2D()(x))


def unet(x: Any) -> Any:
    x = layers.Conv2D(12, 3, padding="same", activation="relu")(x)
    y = layers.SeparableConv2D(24, 3, padding="same", depth_multiplier=2)(layers.MaxPool2D()(x))
    y = layers.LeakyReLU()(layers.Conv2D(20, 3, padding="same", dilation_rate=2)(y))
    up = [layers.Conv2DTranspose(10, 3, 2, "same"), layers.UpSampling2D(interpolation="bilinear")]
    return layers.Conv2D(5, 1, activation="softmax")(layers.concatenate([x, up[0](y), up[1](y)]))


def attention(x: Any) -> Any:
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(4, 12)(x, x))
    return x + layers.Dense(40)(layers.Dense(96, "gelu")(x))


def temporal(x: Any) -> Any:
    x = layers.Conv1D(48, 3, padding="causal", dilation_rate=4, activation="tanh")(x)
    x = layers.PReLU(shared_axes=[1])(layers.Conv1D(32, 5, groups=4)(x))
    return layers.Dense(12)(layers.Flatten()(layers.AveragePooling1D(3, 2, "same")(x)))


def mlp(x: Any) -> Any:
    return layers.Dense(10)(layers.Dense(67, "elu")(layers.Dense(200, "relu")(x)))


PICTURE, SEQUENCE = (1, 48, 48, 3), (1, 30, 40)
MODELS: dict[str, tuple[Callable[[Any], Any], tuple[int, ...]]] = {
    "inverted_residual": (inverted_residual, PICTURE),
    "unet": (unet, PICTURE),
    "attention": (attention, SEQUENCE),
    "temporal": (temporal, SEQUENCE),
    "mlp": (mlp, (8, 100)),
    "lstm": (lambda x: layers.Bidirectional(layers.LSTM(50))(x), SEQUENCE),
    "gru": (lambda x: layers.GRU(72, return_sequences=True)(x), SEQUENCE),
}
LOOPS = ("lstm", "gru")  # the converter's calibration can crash on these
CALIBRATED = ("+int8", "+int16")
MODES = ("", "+f16", "+dynamic", *CALIBRATED)


def export(name: str, mode: str, folder: Path) -> Feeds:
    keras.utils.set_random_seed(0)
    function, shape = MODELS[name]
    given = keras.Input(batch_shape=shape)
    model = keras.Model(given, function(given))
    model.set_weights(
        [w + 0.1 * abs(normal(*w.shape)) * (w.std() == 0) for w in model.get_weights()]
    )
    feeds = [[normal(*shape)]]
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    if mode:
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if mode in CALIBRATED:
        converter.representative_dataset = lambda: feeds
    if mode == "+f16":
        converter.target_spec.supported_types = [tf.float16]
    if mode == "+int16":
        sets = tf.lite.OpsSet
        converter.target_spec.supported_ops = [
            sets.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8,
            sets.TFLITE_BUILTINS,
        ]
    (folder / "model.tflite").write_bytes(converter.convert())
    return feeds


if __name__ == "__main__":
    export_all(
        {
            f"keras_{name}{mode}": functools.partial(export, name, mode)
            for name in MODELS
            for mode in MODES
            if not (name in LOOPS and mode in CALIBRATED)
        }
    )
