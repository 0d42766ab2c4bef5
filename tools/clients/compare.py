"""Runs unchanged clients of ONNX Runtime on it and on Tenon, and compares answers and times."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import numpy as np
from client import MARK

FOLDER = Path(__file__).resolve().parent
BUILD = FOLDER.parents[1] / "build"


@dataclass(frozen=True)
class Client:
    package: str  # on PyPI; its script is with_PACKAGE.py
    task: str
    tolerance: float = 1e-4  # for numbers; text must be equal
    is_native: bool = False  # it links libonnxruntime.so, rather than importing onnxruntime

    @property
    def name(self) -> str:
        return f"{self.package}/{self.task}"


CLIENTS = (
    Client("optimum", "features"),
    Client("optimum", "generation"),
    Client("optimum", "whisper"),
    Client("sentence-transformers", "embeddings"),
    Client("fastembed", "embeddings"),
    Client("fastembed", "workers"),
    Client("sherpa-onnx", "voice_activity", is_native=True),
    Client("sherpa-onnx", "speech", is_native=True),
    Client("sherpa-onnx", "whisper", is_native=True),
)


class ClientError(Exception):
    pass


class Process:
    """A client's script, which has given its answer and waits to be timed."""

    def __init__(self, client: Client, threads: int, on_tenon: bool) -> None:
        environment = os.environ | {"ORT_DISABLE_TELEMETRY": "1", "TOKENIZERS_PARALLELISM": "false"}
        command = [sys.executable, "-B"]
        if on_tenon and client.is_native:
            environment["LD_PRELOAD"] = str(next(BUILD.glob("**/libonnxruntime.so")))
        elif on_tenon:
            environment["PYTHONPATH"] = str(BUILD / "tools/python")
            command += ["-m", "tenon.ort"]
        script = FOLDER / f"with_{client.package.replace('-', '_')}.py"
        self._log = tempfile.TemporaryFile("w+")  # noqa: SIM115
        self._process = subprocess.Popen(
            [*command, str(script), client.task, str(threads)],
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            text=True,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.communicate()
        self._log.close()

    def read(self) -> Any:
        for line in self._process.stdout or ():
            if line.startswith(MARK):
                return json.loads(line.removeprefix(MARK))
        self._log.seek(0)
        raise ClientError(
            f"it ended with status {self._process.wait()}\n{self._log.read()[-3000:]}"
        )

    def time(self) -> float:
        print(file=self._process.stdin, flush=True)
        return float(self.read()["seconds"])


def loads_the_real_library(libraries: list[str]) -> bool:
    paths = map(Path, libraries)
    return any("onnxruntime" in path.name and not path.is_relative_to(BUILD) for path in paths)


def check(client: Client, real: Any, ours: Any) -> tuple[bool, str]:
    """Whether the answers agree, and how closely."""
    if not loads_the_real_library(real["libraries"]) or loads_the_real_library(ours["libraries"]):
        raise ClientError("the real library must be loaded in its own run, and only there")
    expected, got = np.array(real["answer"]), np.array(ours["answer"])
    if expected.shape != got.shape or not expected.size:
        raise ClientError(f"the answer has the shape {got.shape}, for {expected.shape}")
    if expected.dtype.kind == "U":
        if (expected != got).any():
            raise ClientError(f"the answer is {got}, not {expected}")
        return True, "same text"
    gap = np.abs(expected - got).max()
    if not gap <= client.tolerance:
        return False, f"FAIL: {gap:.2e} apart"
    return True, f"within {gap:.1e}" if gap else "same numbers"


def compare(client: Client, threads: int, rounds: int) -> tuple[bool, float]:
    """Prints a row, and gives the verdict and the speed-up.

    The two take turns, so they meet the same noise.
    """
    with Process(client, threads, on_tenon=False) as real:
        expected = real.read()  # before the other starts, since it may download or export a model
        with Process(client, threads, on_tenon=True) as ours:
            agrees, agreement = check(client, expected, ours.read())
            times = [(real.time(), ours.time()) for _ in range(rounds)]
    theirs, own = (statistics.median(side) * 1e3 for side in zip(*times, strict=True))
    cells = client.name, version(client.package), agreement, f"{theirs:.0f}", f"{own:.0f}"
    print("|", " | ".join(cells), f"| {theirs / own:.2f} |", flush=True)
    return agrees, float(theirs / own)


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev clients", description=__doc__)
    parser.add_argument("names", nargs="*", help="parts of names, such as optimum; default: all")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    chosen = [c for c in CLIENTS if any(part in c.name for part in options.names or [""])]
    if not chosen or options.rounds < 1:
        parser.error(f"give at least one round, and names among {[c.name for c in CLIENTS]}")
    print("| Client | Version | Answers | ONNX Runtime, ms | Tenon, ms | Speed-up |")
    print("|---|---|---|---|---|---|", flush=True)
    passed, speed_ups = 0, []
    for client in chosen:
        try:
            agrees, speed_up = compare(client, options.threads, options.rounds)
            passed += agrees
            speed_ups.append(speed_up)
        except ClientError as error:
            print(f"FAIL {client.name}: {error}", flush=True)
    if speed_ups:
        print(f"Geometric mean of the speed-ups: {statistics.geometric_mean(speed_ups):.2f}")
    print(f"{passed} passed, {len(chosen) - passed} failed")
    return int(passed < len(chosen))


if __name__ == "__main__":
    sys.exit(main())
