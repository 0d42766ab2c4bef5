"""Times Tenon beside LiteRT, ONNX Runtime and OpenVINO.

All the runtimes get the same inputs in one process, and take turns in short rounds, so that a
noisy machine slows them alike. Only ratios from one run mean anything. The exit status is 1 if
Tenon fails to run a model or gives a wrong result.
"""

import argparse
import json
import os
import pickle
import platform
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from native import Tenon
from peers import PEERS, Engine, Session
from results import TITLES, Results, Row, draw_chart, print_results
from suite import ROOT, SUITE, Array, BenchError, Workload, ask_tenon, load_workload

HERE = Path(__file__).resolve().parent


def parse_shape(text: str) -> tuple[str, tuple[int, ...]]:
    name, _, dims = text.rpartition("=")
    return name, tuple(map(int, dims.split("x")))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("models", nargs="*", help="names, case folders or model files (default: the suite of 20)")
    add("--quick", action="store_true", help="one thread, short rounds, no ceiling")
    add("--threads", type=lambda text: list(map(int, text.split(","))), help="default: 1,2")
    add("--peers", type=lambda text: text.split(","), default=list(PEERS), help=",".join(PEERS))
    add("--rounds", type=int, help="turns for each runtime (default: 25)")
    add("--seconds", type=float, help="the length of a turn (default: 0.03)")
    add("--startup", action="store_true", help="also measure start-up time and peak memory")
    add("--shape", type=parse_shape, action="append", default=[], metavar="NAME=1x128")
    add("--backend", default="cpu", help="Tenon's backend, such as cpu:isa=avx2")
    add("--build", type=Path, default=ROOT / "build", help="Tenon's build folder")
    add("--save", type=Path, metavar="FILE.json", help="keep the results")
    add("--load", type=Path, nargs="+", metavar="FILE.json", help="show kept results instead")
    add("--chart", type=Path, metavar="FILE.svg", help="draw the ratios")
    args = parser.parse_args()
    if unknown := set(args.peers) - set(PEERS):
        parser.error(f"there is no peer {unknown.pop()}")
    if not args.load and not (args.build / "tenon").exists():
        parser.error(f"{args.build} holds no build of Tenon")
    args.threads = args.threads or ([1] if args.quick else [1, 2])
    args.rounds = args.rounds or (5 if args.quick else 25)
    args.seconds = args.seconds or (0.02 if args.quick else 0.03)
    return args


def describe_cpu() -> str:
    source = Path("/proc/cpuinfo")
    text = source.read_text() if source.exists() else ""
    names = re.findall(r"model name\s*: (.*)", text) or [platform.machine()]
    features = [name for name in ("avx2", "avx_vnni", "avx512f", "avx512_vnni") if name in text]
    return f"{names[0]} ({', '.join([f'{os.cpu_count()} CPUs', *features])})"


def measure_ceilings() -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "ceiling"
        build = [os.environ.get("CC", "cc"), "-O2", "-march=native", "-o", str(program)]
        subprocess.run([*build, HERE / "ceiling.c"], check=True)
        rates = [float(word) for word in subprocess.check_output([program]).split()]
    return dict(zip(("f32", "int8"), rates, strict=True)) if all(rates) else {}


def time_at_ceiling(workload: Workload, build: Path, ceilings: dict[str, float]) -> float:
    """Milliseconds on one core, counting multiply-adds as the plain algorithms need them."""
    if not ceilings:
        return 0
    with tempfile.TemporaryDirectory() as folder:
        inputs = [f"-i{path}" for path in workload.save_inputs(Path(folder))]
        profile = ask_tenon(build, "bench", workload.path, *inputs, "--profile", "--seconds=0")
    total = 0.0
    for step in profile["steps"]:
        kind = "int8" if step.get("inputs", "").startswith(("i8", "u8")) else "f32"
        total += step["multiply_adds"] / ceilings[kind] / 1e6
    return total


def deviation(got: list[Array], reference: list[Array]) -> float:
    """The largest error, as a share of that output's largest magnitude."""
    worst = 0.0
    for ours, theirs in zip(got, reference, strict=True):
        if ours.size != theirs.size:
            return float("inf")
        a, b = (np.nan_to_num(array.astype(np.float64).ravel()) for array in (ours, theirs))
        worst = max(worst, np.abs(a - b).max(initial=0) / np.abs(b).max(initial=1e-30))
    return worst


def similarity(got: list[Array], reference: list[Array]) -> float:
    """The least cosine between two outputs."""
    pairs = [
        (a.astype(np.float64), b.astype(np.float64)) for a, b in zip(got, reference, strict=True)
    ]
    return float(min(np.vdot(a, b) / np.linalg.norm(a) / np.linalg.norm(b) for a, b in pairs))


def meets_case(got: list[Array], workload: Workload) -> bool:
    for ours, expected, atol in zip(got, workload.expected, workload.atol, strict=True):
        if (ours.dtype, ours.shape) != (expected.dtype, expected.shape):
            return False
        if expected.dtype.kind in "fc":
            if not np.allclose(ours, expected, workload.rtol, atol, equal_nan=True):
                return False
        elif not np.array_equal(ours, expected):
            return False
    return True


def check_outputs(workload: Workload, outputs: dict[str, list[Array]], row: Row) -> bool:
    """Holds Tenon to a case's own rules, or else to the nearest peer. The peers round quantized
    values in their own ways, so one that is far off gets a note, and its time still counts."""
    ours = outputs["tenon"]
    errors = {
        name: deviation(got, workload.expected or ours)
        for name, got in outputs.items()
        if name != "tenon"
    }
    for name, error in errors.items():
        if error > 0.05:
            row.notes.append(f"{TITLES[name]}'s output is off by {error:.0%} of its largest value")
    if workload.expected:
        return meets_case(ours, workload)
    if not errors:
        row.notes.append("no peer ran, so the output is unchecked")
    elif workload.quantizes_dynamically and min(errors.values()) > 1e-3:
        # A last bit can move a whole tensor's steps, so a few elements differ even within one peer.
        return any(similarity(outputs[name], ours) >= 0.99 for name in errors)
    quantized = any(array.dtype.itemsize == 1 for array in ours) or "int8" in str(workload.path)
    return min(errors.values(), default=0) <= (0.05 if quantized else 1e-3)


def wait_for_idle() -> None:
    """Lets the previous runtime's workers stop spinning, so that they take no core."""
    for _ in range(100):
        before = time.process_time()
        time.sleep(0.005)
        if time.process_time() - before < 0.001:
            return


def time_turn(invoke: Callable[[], object], seconds: float) -> float:
    """The median milliseconds per run, after a start that is not counted: it refills the caches
    and wakes the workers."""
    clock = time.perf_counter
    warm = clock() + seconds / 5
    while clock() < warm:
        invoke()
    marks = [clock()]
    end = marks[0] + seconds
    while marks[-1] < end:
        invoke()
        marks.append(clock())
    return float(np.median(np.diff(marks))) * 1e3


def time_sessions(entrants: list[tuple[Row, str, Session]], args: argparse.Namespace) -> None:
    """Every thread count is in each round, so that the gain from threads is a fair ratio too."""
    turns: list[list[float]] = [[] for _ in entrants]
    threaded = any(row.threads > 1 for row, _, _ in entrants)
    for first in range(args.rounds):
        for place in range(first, first + len(entrants)):
            index = place % len(entrants)
            if threaded:
                wait_for_idle()
            turns[index].append(time_turn(entrants[index][2].invoke, args.seconds))
    for (row, name, _), times in zip(entrants, turns, strict=True):
        row.ms[name] = statistics.median(times)


def measure_startup(workload: Workload, row: Row, args: argparse.Namespace) -> None:
    for name in row.ms:
        request = pickle.dumps((name, args.build, args.backend, workload, row.threads))
        command = [sys.executable, str(HERE / "startup.py")]
        attempts = [
            json.loads(subprocess.check_output(command, input=request).splitlines()[-1])
            for _ in range(1 if args.quick else 3)
        ]
        row.startup_ms[name] = statistics.median(found["startup_ms"] for found in attempts)
        row.added_bytes[name] = statistics.median(found["added_bytes"] for found in attempts)


def open_sessions(
    workload: Workload, engines: dict[str, Engine], row: Row, closing: ExitStack
) -> dict[str, Session]:
    sessions, outputs = {}, {}
    for name, engine in engines.items():
        if workload.path.suffix not in engine.formats:
            continue
        try:
            session = engine.open(workload, row.threads)
            closing.callback(session.close)
            session.invoke()
            outputs[name], sessions[name] = session.outputs(), session
        except BenchError:
            raise
        except Exception as error:  # noqa: BLE001 (each peer has its own kinds)
            reason = str(error).strip().splitlines()[-1:]
            row.notes.append(f"{TITLES[name]} did not run: {''.join(reason)[:100]}")
    if not check_outputs(workload, outputs, row):
        raise BenchError("Tenon's output is wrong")
    return sessions


def compare(
    workload: Workload, engines: dict[str, Engine], rows: list[Row], args: argparse.Namespace
) -> None:
    with ExitStack() as closing:
        entrants = [
            (row, name, session)
            for row in rows
            for name, session in open_sessions(workload, engines, row, closing).items()
        ]
        time_sessions(entrants, args)
    for row in rows if args.startup else []:
        measure_startup(workload, row, args)


def run_all(args: argparse.Namespace) -> Results:
    engines: dict[str, Engine] = {"tenon": Tenon(args.build, args.backend)}
    results = Results(describe_cpu(), {}, {} if args.quick else measure_ceilings())
    for model in args.models or SUITE:
        print(f"timing {model}", file=sys.stderr)
        rows = [Row(model, threads) for threads in args.threads]
        results.rows += rows
        try:
            workload = load_workload(model, args.build, dict(args.shape))
            for name in args.peers:  # each takes a while to import
                if name not in engines and workload.path.suffix in PEERS[name].formats:
                    engines[name] = PEERS[name]()
            ceiling_ms = time_at_ceiling(workload, args.build, results.ceilings)
            for row in rows:
                row.model, row.ceiling_ms = workload.name, ceiling_ms / row.threads
            compare(workload, engines, rows, args)
        except BenchError as error:
            for row in rows:
                row.notes.append(f"FAILED: {error}")
    results.versions = {name: engine.version for name, engine in engines.items()}
    return results


def main() -> int:
    args = parse_arguments()
    try:
        results = Results.load(args.load) if args.load else run_all(args)
        print_results(results)
        if args.save:
            results.save(args.save)
        if args.chart:
            draw_chart(results, args.chart)
    except ImportError as error:
        sys.exit(f"{error}; 'tools/dev bench' installs what this needs")
    except (BenchError, OSError) as error:
        sys.exit(str(error))
    return 0 if all("tenon" in row.ms for row in results.rows) else 1


if __name__ == "__main__":
    sys.exit(main())
