"""Seeds and runs the libFuzzer targets of tests/fuzz. Start it with `tools/dev fuzz`."""

import argparse
import hashlib
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build-fuzz"
LARGEST_INPUT = 16384

# The endings of the files that seed each target.
TARGETS = {
    "tflite": (".tflite", ".circle"),
    "onnx": (".onnx", ".ort"),
    "json": (".json",),
    "npy": (".npy",),
    "pb": (".pb",),
    "safetensors": (".safetensors", ".checkpoint"),
    "gguf": (".gguf",),
    "config": ("config.json",),
    "tokenizer": ("tokenizer.json",),
    "graphs": (),
}

# These leave what they build in the folder that TENON_TEST_SEEDS names.
SEEDING_TESTS = ["runtime", "ops_tensor", "ops_network", "ops_quantized", "passes", "tflite"]
SEEDING_TESTS += ["onnx", "json"]


def protobuf_field(number: int, contents: bytes) -> bytes:
    length, rest = b"", len(contents)
    while rest > 127:
        length += bytes([rest & 127 | 128])
        rest >>= 7
    return bytes([number << 3 | 2]) + length + bytes([rest]) + contents


def protobuf_number(data: bytes, at: int) -> tuple[int, int]:
    end = next(i for i in range(at, len(data)) if data[i] < 128) + 1
    return sum((byte & 127) << 7 * i for i, byte in enumerate(data[at:end])), end


def with_constant_operands(case: Path) -> bytes:
    """An ONNX case's model with all inputs but the first as initializers. Its shapes, axes and
    indices are then valid ones, and lie where the fuzzer can change them."""
    graph_field, initializer_field = 7, 5
    model, at = case.read_bytes(), 0
    operands = sorted(case.parent.glob("test_data_set_0/input_*.pb"))[1:]
    added = b"".join(protobuf_field(initializer_field, path.read_bytes()) for path in operands)
    while at < len(model):
        start = at
        tag, at = protobuf_number(model, at)
        number, at = protobuf_number(model, at)
        at += number if tag & 7 == 2 else 0
        if tag >> 3 == graph_field:
            graph = protobuf_field(graph_field, model[at - number : at] + added)
            return model[:start] + graph + model[at:]
    return model


def seeds(target: str, folders: list[Path]) -> Iterator[bytes]:
    if target == "graphs":
        chance = random.Random(1)
        yield from (chance.randbytes(8 + 4 * chance.randint(1, 12)) for _ in range(300))
    for folder in folders:
        for path in sorted(folder.rglob("*")):
            if path.name.endswith(TARGETS[target]) and path.stat().st_size <= LARGEST_INPUT:
                yield (
                    with_constant_operands(path) if path.name == "model.onnx" else path.read_bytes()
                )


def convert_to_json(folders: list[Path], into: Path) -> None:
    for index, path in enumerate(path for folder in folders for path in sorted(folder.rglob("*"))):
        if path.suffix in TARGETS["tflite"] and path.stat().st_size <= LARGEST_INPUT:
            command = [f"{ROOT}/build/tenon", "convert", str(path), "-o", f"{into}/{index}.json"]
            subprocess.run(command, check=False, capture_output=True)


def make_seeds(targets: list[str]) -> None:
    """From the tests' files, from what the tests build, and from the shared data if it is there."""
    with tempfile.TemporaryDirectory() as made:
        command = ["meson", "test", "-C", str(ROOT / "build"), *SEEDING_TESTS]
        # Saving upsets the tests that count allocations, so their verdict is of no use here.
        subprocess.run(
            command, check=False, env=os.environ | {"TENON_TEST_SEEDS": made}, capture_output=True
        )
        shared = Path(os.environ.get("TENON_TEST_DATA", ROOT.parent / "shared"))
        convert_to_json([Path(made), shared], Path(made))
        for weights in Path(made).glob("*.safetensors"):  # a seed is one file
            weights.with_suffix(".json").unlink(missing_ok=True)
        for target in targets:
            folder = BUILD / "seeds" / target
            folder.mkdir(parents=True)
            for seed in seeds(target, [ROOT / "tests", Path(made), shared]):
                (folder / hashlib.sha1(seed).hexdigest()).write_bytes(seed[:LARGEST_INPUT])


def fuzz(target: str, limit: list[str], corpus: Path) -> bool:
    log, findings = BUILD / f"{target}.log", BUILD / "findings"
    for folder in (corpus / target, findings):
        folder.mkdir(parents=True, exist_ok=True)
    command = [str(BUILD / "tests/fuzz/fuzz"), f"--target={target}", *limit]
    command += [f"-max_len={56 if target == 'graphs' else LARGEST_INPUT}", "-timeout=20"]
    command += ["-rss_limit_mb=3000", "-print_final_stats=1", f"-artifact_prefix={target}-"]
    command += ["-entropic=0"]  # that schedule's bookkeeping takes longer than the targets do
    command += [str(corpus / target), str(BUILD / "seeds" / target)]
    with log.open("w") as output:
        status = subprocess.run(command, check=False, stderr=output, cwd=findings).returncode
    text = log.read_text(errors="replace")
    if status:
        print(f"{target}: FAILED; the input is in {findings}\n{text[-5000:]}", flush=True)
    else:
        runs, seconds = re.findall(r"Done (\d+) runs in (\d+) second", text)[-1]
        print(f"{target}: {int(runs):,} executions in {seconds} s, no finding", flush=True)
    return status == 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(TARGETS))
    parser.add_argument("--minutes", type=float, default=20, help="for each target (default: 20)")
    parser.add_argument("--quick", action="store_true", help="the seeds, and some seeded changes")
    args = parser.parse_args()
    targets = args.targets or list(TARGETS)
    if unknown := set(targets) - set(TARGETS):
        parser.error(f"no target is called {unknown.pop()}; there are {', '.join(TARGETS)}")
    if unseeded := [target for target in targets if not (BUILD / "seeds" / target).is_dir()]:
        make_seeds(unseeded)

    corpus = BUILD / ("quick-corpus" if args.quick else "corpus")
    if args.quick:
        shutil.rmtree(corpus, ignore_errors=True)
    os.environ.setdefault("ASAN_OPTIONS", "malloc_context_size=4:quarantine_size_mb=32")  # speed
    os.environ.setdefault("UBSAN_OPTIONS", "print_stacktrace=1")
    if os.path.isdir("/dev/shm"):  # the targets save files, and syncing a disk is slow
        os.environ.setdefault("TMPDIR", "/dev/shm")

    def run(target: str) -> bool:
        seed_count = len(list((BUILD / "seeds" / target).iterdir()))
        quick = ["-seed=1", f"-runs={seed_count + 2000}"]
        return fuzz(
            target, quick if args.quick else [f"-max_total_time={round(args.minutes * 60)}"], corpus
        )

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return 0 if all(list(pool.map(run, targets))) else 1


if __name__ == "__main__":
    sys.exit(main())
