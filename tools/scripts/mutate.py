"""Damages the shared models at random, and requires `tenon` to end each time in a result or a
message. Start it with `tools/dev mutate`."""

import argparse
import os
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CAPS = ["--max-memory=256M", "--timeout=1", "--threads=1"]
HANG_SECONDS = 30
TELLING = [0, 1, 2, 3, 7, 9, 127, 128, 255, 1 << 15, 1 << 20, (1 << 31) - 1, 1 << 31, (1 << 32) - 1]


@cache
def structure(model: Path) -> list[int]:
    """Places that are unlikely to be weights: small words in a FlatBuffer, or names in protobuf."""
    pattern = rb"[\w/]{4,}" if model.suffix == ".onnx" else rb"[^\0].\0\0"
    return [found.start() for found in re.finditer(pattern, model.read_bytes(), re.DOTALL)] or [0]


def damage(model: Path, chance: random.Random) -> bytes:
    data = bytearray(model.read_bytes())
    if chance.random() < 0.05:
        return bytes(data[: chance.randrange(len(data))])
    for _ in range(chance.choice([1, 1, 1, 2, 4, 16])):
        at = chance.choice(structure(model)) + chance.randint(-16, 32)
        at = at % len(data) if chance.random() < 0.8 else chance.randrange(len(data))
        kind = chance.randrange(4)
        if kind == 0:
            data[at] ^= 1 << chance.randrange(8)
        elif kind == 1:
            data[at] = chance.choice(TELLING) & 255
        elif kind == 2:
            data[at] = chance.randrange(256)
        elif (word := at - at % 4) + 4 <= len(data):
            data[word : word + 4] = chance.choice(TELLING).to_bytes(4, "little")
    return bytes(data)


def outcome(command: list[str]) -> str:
    try:
        done = subprocess.run(command, check=False, capture_output=True, timeout=HANG_SECONDS)
    except subprocess.TimeoutExpired:
        return "FAIL: a hang"
    if done.returncode == 0:
        return "results"
    if done.returncode == 1 and (b"tenon: " in done.stderr or b"FAIL " in done.stdout):
        return "messages"
    return f"FAIL: status {done.returncode}"


def attempt(tenon: Path, groups: list[list[Path]], number: int) -> str:
    """Even numbers get the case's own inputs, and odd ones those that `bench` makes up."""
    chance = random.Random(number)
    model = chance.choice(chance.choice(groups))
    with tempfile.TemporaryDirectory() as folder:
        copy, data_set = Path(folder, model.name), model.with_name("test_data_set_0")
        copy.write_bytes(damage(model, chance))
        words = ["bench", str(copy), "--seconds=0"]
        if number % 2 == 0 and data_set.is_dir():
            Path(folder, data_set.name).symlink_to(data_set.resolve())
            words = ["check", folder]
        backend = "interpreter" if number % 8 < 2 and model.stat().st_size < 100_000 else "cpu"
        result = outcome([str(tenon), *words, *CAPS, "-b", backend])
        if result.startswith("FAIL"):
            kept = tenon.with_name(f"mutation-{number}{model.suffix}")
            kept.write_bytes(copy.read_bytes())
            print(f"{result} in {words[0]} on {backend}: {kept}, from {model}", flush=True)
    return result


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev mutate", description=__doc__)
    parser.add_argument("--count", type=int, default=10_000, help="default: 10,000")
    parser.add_argument("--seed", type=int, default=0, help="the first mutation's number")
    parser.add_argument("--tenon", type=Path, default=ROOT / "build/tenon")
    args = parser.parse_args()
    shared = Path(os.environ.get("TENON_TEST_DATA", ROOT.parent / "shared"))
    groups = [
        sorted(path for path in (shared / name).rglob("*") if path.suffix in endings)
        for name, endings in [
            ("models", (".tflite", ".circle", ".onnx")),
            ("tflite-ops", (".tflite",)),
            ("onnx-backend/node", (".onnx",)),
        ]
    ]
    if not all(groups):
        sys.exit(f"there are no models in {shared}; set TENON_TEST_DATA")
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        numbers = range(args.seed, args.seed + args.count)
        counts = Counter(pool.map(partial(attempt, args.tenon, groups), numbers))
    failed = args.count - counts["results"] - counts["messages"]
    print(f"{counts['results']} results, {counts['messages']} messages, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
