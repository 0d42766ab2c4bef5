"""Trains the demo's digit classifier, and draws its picture. Needs NumPy and Pillow.

Usage: python tools/demo/make_demo.py FOLDER

FOLDER holds x_train.npy, y_train.npy, x_test.npy and y_test.npy: images of 8x8x1 with ink from 0
to 1, and their digits. They come from "Optical Recognition of Handwritten Digits" by E. Alpaydin
and C. Kaynak (UCI Machine Learning Repository, CC BY 4.0). digits.json describes the network.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
from PIL import Image, ImageDraw

Array = npt.NDArray[Any]
Weights = dict[str, Array]

HERE = Path(__file__).resolve().parent
FILTERS = 24
EPOCHS = 40
BATCH = 32


def windows(images: Array) -> Array:
    """Each pixel's 3x3 neighbourhood, which turns the convolution into a matrix product."""
    padded = np.pad(images[..., 0], ((0, 0), (1, 1), (1, 1)))
    return np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (1, 2)).reshape(-1, 9)


def forward(weights: Weights, images: Array) -> tuple[Array, Array, Array]:
    """The convolution's result, the pooled features and the probabilities."""
    maps = np.maximum(windows(images) @ weights["filter"].T + weights["filter_bias"], 0)
    features = maps.reshape(-1, 4, 2, 4, 2, FILTERS).mean(axis=(2, 4)).reshape(len(images), -1)
    logits = features @ weights["dense"] + weights["dense_bias"]
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return maps, features, odds / odds.sum(axis=1, keepdims=True)


def gradients(weights: Weights, images: Array, digits: Array) -> Weights:
    maps, features, probabilities = forward(weights, images)
    at_logits = (probabilities - np.eye(10)[digits]) / len(images)
    at_features = (at_logits @ weights["dense"].T).reshape(-1, 4, 4, FILTERS)
    at_maps = at_features.repeat(2, axis=1).repeat(2, axis=2).reshape(maps.shape) / 4 * (maps > 0)
    return {
        "filter": at_maps.T @ windows(images),
        "filter_bias": at_maps.sum(axis=0),
        "dense": features.T @ at_logits,
        "dense_bias": at_logits.sum(axis=0),
    }


def train(images: Array, digits: Array) -> Weights:
    random = np.random.default_rng(0)
    weights = {
        "filter": random.normal(0, 0.4, (FILTERS, 9)),
        "filter_bias": np.zeros(FILTERS),
        "dense": random.normal(0, 0.05, (16 * FILTERS, 10)),
        "dense_bias": np.zeros(10),
    }
    momentum = {name: np.zeros_like(weight) for name, weight in weights.items()}
    for epoch in range(EPOCHS):
        for rows in np.array_split(random.permutation(len(images)), len(images) // BATCH):
            faded = images[rows] * random.uniform(0.6, 1, (len(rows), 1, 1, 1))  # thinner pens
            for name, gradient in gradients(weights, faded, digits[rows]).items():
                momentum[name] = 0.9 * momentum[name] + gradient
                weights[name] -= 0.1 * (1 - epoch / EPOCHS) * momentum[name]
    return weights


def write_safetensors(weights: Weights, path: Path) -> None:
    header, data = {}, b""
    for name, weight in weights.items():
        start, data = len(data), data + weight.astype("<f4").tobytes()
        header[name] = {"dtype": "F32", "shape": weight.shape, "data_offsets": [start, len(data)]}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    path.write_bytes(len(text).to_bytes(8, "little") + text + data)


def draw_three(path: Path) -> None:
    picture = Image.new("L", (512, 512), "white")
    pen = ImageDraw.Draw(picture)
    pen.arc((100, 4, 380, 280), 200, 90, "black", 72)
    pen.arc((90, 208, 420, 508), 265, 150, "black", 72)
    picture.resize((128, 128), Image.Resampling.LANCZOS).save(path, optimize=True)


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    data = {path.stem: np.load(path) for path in Path(sys.argv[1]).glob("*.npy")}
    weights = train(data["x_train"], data["y_train"])
    answers = forward(weights, data["x_test"])[2].argmax(axis=1)
    print(f"test accuracy: {np.mean(answers == data['y_test']):.1%}")
    weights["filter"] = weights["filter"].reshape(FILTERS, 3, 3, 1)
    write_safetensors(weights, HERE / "digits.safetensors")
    draw_three(HERE / "three.png")


if __name__ == "__main__":
    main()
