"""Writes the test archives, and two TFLite models whose output is their input, with metadata."""

import zipfile
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np

HERE = Path(__file__).parent
Table = dict[int, Any]  # by slot


def build(builder: Any, item: Any) -> int:
    if isinstance(item, str):
        return int(builder.CreateString(item))
    if isinstance(item, np.ndarray):
        return int(builder.CreateNumpyVector(item))
    if isinstance(item, list):
        offsets = [build(builder, child) for child in item]
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return int(builder.EndVector())
    children = {k: build(builder, v) for k, v in item.items() if not isinstance(v, np.generic)}
    builder.StartObject(max(item, default=0) + 1)
    for slot, value in item.items():
        if slot in children:
            builder.PrependUOffsetTRelativeSlot(slot, children[slot], 0)
        elif value.itemsize == 1:
            builder.PrependUint8Slot(slot, int(value), 0)
        else:
            builder.PrependUint32Slot(slot, int(value), 0)
    return int(builder.EndObject())


def finish(root: Table, identifier: bytes) -> bytes:
    builder = flatbuffers.Builder(0)
    builder.Finish(build(builder, root), identifier)
    return bytes(builder.Output())


def write_model(name: str, shape: list[int], described: Table, kind: int, labels: str) -> None:
    """The slots are those of TensorFlow Lite's schema.fbs and metadata_schema.fbs."""
    files = [{0: "notes.txt", 2: np.uint8(1)}, {0: "labels.txt", 2: np.uint8(kind)}]
    metadata = finish({0: name, 3: [{2: [described], 3: [{6: files}]}], 5: "CC0"}, b"M001")
    first = np.zeros(1, np.int32)
    graph = {0: [{0: np.array(shape, np.int32), 3: "x"}], 1: first, 2: first}
    model = {
        0: np.uint32(3),
        2: [graph],
        3: "make_files.py",
        4: [{}, {0: np.frombuffer(metadata, np.uint8)}],
        6: [{0: "TFLITE_METADATA", 1: np.uint32(1)}],
    }
    path = HERE / f"{name}.tflite"
    path.write_bytes(finish(model, b"TFL3"))
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr(zipfile.ZipInfo("notes.txt"), "not labels\n")
        archive.writestr(zipfile.ZipInfo("labels.txt"), labels)


normalization = {0: np.array([5, 1, 127.5], np.float32), 1: np.array([125, 50, 127.5], np.float32)}
picture = {4: [{0: np.uint8(1), 1: normalization}]}
write_model("picture", [1, 1, 2, 3], picture, 2, "a\r\nb\r\nc\r\nd\r\ne\r\nf\r\n")
audio = {3: {0: np.uint8(4), 1: {0: np.uint32(16000), 1: np.uint32(1)}}}
write_model("sound", [1, 1600], audio, 3, "quiet\nloud\n")

np.savez(HERE / "one.npz", np.array([0.25, -3]))
np.savez(HERE / "unnamed.npz", np.int64(5), np.int64(2))
np.savez_compressed(HERE / "named.npz", c=np.int64(5), a=np.int64(2), other=np.int64(9))
np.savez_compressed(HERE / "rows.npz", features=np.eye(2), y=np.array([2, 0]))
