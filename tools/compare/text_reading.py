"""Checks that PyPI's rapidocr reads the same text in the same places on Tenon as on ONNX Runtime.

Usage: text_reading.py IMAGE...
"""

import sys
from collections.abc import Callable
from pathlib import Path

from swapped import compare


def start() -> Callable[[Path], tuple[list[str], list[float]]]:
    from rapidocr import RapidOCR

    reader = RapidOCR(params={"Global.log_level": "error"})

    def read(image: Path) -> tuple[list[str], list[float]]:
        result = reader(image)
        if result.txts is None:
            return [], []
        lines = zip(result.txts, result.boxes, strict=True)
        return [f"{text} at {box.tolist()}" for text, box in lines], list(result.scores)

    return read


if __name__ == "__main__":
    sys.exit(compare("rapidocr", start, [Path(name) for name in sys.argv[1:]]))
