"""Classifies every image in a folder on a Dask cluster.

Usage: dask_scoring.py MODEL FOLDER [SCHEDULER]

The model takes one channels-last image. The workers must see the folder, but not the model's file:
the model is pickled and sent to each of them once. Without an address, a local cluster is started.
"""

import sys
from pathlib import Path

import numpy as np
import tenon
from distributed import Client, LocalCluster
from PIL import Image


def classify(path: Path, model: tenon.Model) -> int:
    spec = model.inputs[0]
    _, height, width, channels = (dim or 1 for dim in spec.shape or ())
    with Image.open(path) as image:
        resized = image.convert("L" if channels == 1 else "RGB").resize((width, height))
    pixels = np.asarray(resized).reshape(1, height, width, channels)
    if spec.dtype.kind == "f":
        batch = (pixels / 255).astype(spec.dtype)
    else:  # a quantized input covers its type's range
        batch = (pixels.astype(np.int32) + np.iinfo(spec.dtype).min).astype(spec.dtype)
    return int(model(batch).argmax())


def main(model_path: str, folder: str, scheduler: str | None = None) -> None:
    model = tenon.load(model_path, threads=1)  # Dask provides the parallelism
    files = Path(folder).resolve().iterdir()
    paths = sorted(path for path in files if path.suffix.lower() in (".png", ".jpg", ".jpeg"))
    cluster = scheduler or LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None)
    with Client(cluster) as client:
        remote_model = client.scatter(model, broadcast=True, hash=False)
        classes = client.gather(client.map(classify, paths, model=remote_model))
    for path, best in zip(paths, classes, strict=True):
        print(path.name, best)


if __name__ == "__main__":
    main(*sys.argv[1:])
