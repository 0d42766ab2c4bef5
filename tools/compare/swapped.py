"""Runs an application twice: as it is, and with only onnxruntime.InferenceSession swapped."""

import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar
from unittest import mock

import onnxruntime
from tenon.ort import InferenceSession

Answer = TypeVar("Answer")
Application = Callable[[], Callable[[Path], Answer]]


def answers(start: Application[Answer], files: Sequence[Path], label: str) -> list[Answer]:
    answer = start()
    began = time.perf_counter()
    results = [answer(file) for file in files]
    print(f"{label}: {time.perf_counter() - began:.2f} s")
    return results


def with_tenon(package: str, start: Application[Answer], files: Sequence[Path]) -> list[Answer]:
    for name in [name for name in sys.modules if name.partition(".")[0] == package]:
        del sys.modules[name]  # it may hold the original under a name of its own
    with mock.patch.object(onnxruntime, "InferenceSession", wraps=InferenceSession) as swapped:
        results = answers(start, files, "Tenon")
    if not swapped.called:
        raise SystemExit(f"{package} never made a session")
    return results


def compare(
    package: str, start: Application[tuple[list[str], list[float]]], files: Sequence[Path]
) -> int:
    """`start` imports the package, and returns a function from a file to words and scores."""
    expected = answers(start, files, "ONNX Runtime")
    failed, word_count, largest_gap = 0, 0, 0.0
    for file, (words, scores), (our_words, our_scores) in zip(
        files, expected, with_tenon(package, start, files), strict=True
    ):
        gap = max((abs(a - b) for a, b in zip(scores, our_scores, strict=False)), default=0)
        word_count, largest_gap = word_count + len(words), max(largest_gap, gap)
        if words != our_words or not gap <= 1e-3:
            failed += 1
            print(f"FAIL {file}: {our_words} for {words}, with scores {gap:.1e} apart")
    print(f"{word_count} answers, with scores at most {largest_gap:.1e} apart")
    print(f"{len(files) - failed} passed, {failed} failed")
    return 1 if failed or not word_count else 0
