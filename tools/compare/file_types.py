"""Checks that PyPI's magika names the same file types on Tenon as on ONNX Runtime.

Usage: file_types.py FILE...
"""

import sys
from collections.abc import Callable
from pathlib import Path

from swapped import compare


def start() -> Callable[[Path], tuple[list[str], list[float]]]:
    from magika import Magika

    magika = Magika()

    def identify(file: Path) -> tuple[list[str], list[float]]:
        result = magika.identify_path(file)
        return [str(result.output.label)], [result.score]

    return identify


if __name__ == "__main__":
    sys.exit(compare("magika", start, [Path(name) for name in sys.argv[1:]]))
