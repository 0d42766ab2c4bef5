"""Times the JavaScript package in Node, beside the native build with isa=baseline.

As in compare.py, the runtimes take turns, and only ratios from one run mean anything. The exit
status is 1 if a model fails or gives a wrong result.
"""

import argparse
import functools
import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from compare import describe_cpu, deviation, meets_case, time_at_ceiling, time_turn
from native import Tenon
from suite import ROOT, SUITE, Array, BenchError, Workload, load_workload

HERE = Path(__file__).resolve().parent
WARM_UP_SECONDS = 0.5  # the engine compiles a function again once it has run for a while
# Each column is a time, or the ratio of two.
COLUMNS = {
    "WebAssembly, ms": ("wasm", None),
    "Native baseline, ms": ("native", None),
    "Over native": ("wasm", "native"),
    "Share of ceiling": ("ceiling", "wasm"),
    "Gain from 2 threads": ("wasm", "threaded"),
    "ONNX Runtime Web's time over it": ("peer", "wasm"),
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("models", nargs="*", help="names, case folders or model files (default: the suite of 20)")
    add("--rounds", type=int, default=9, help="turns for each runtime (default: 9)")
    add("--seconds", type=float, default=0.03, help="the length of a turn (default: 0.03)")
    add("--peer", type=Path, metavar="FILE", help="ONNX Runtime Web's ort-wasm-simd-threaded.mjs")
    add("--build", type=Path, default=ROOT / "build", help="the native build's folder")
    add("--package", type=Path, default=ROOT / "build-web/package", help="the package's folder")
    return parser.parse_args()


class Node:
    """web_engines.js, in a process of its own."""

    def __init__(self, args: argparse.Namespace, folder: Path) -> None:
        command = ["node", HERE / "web_engines.js", args.package, args.peer or ""]
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True)
        self.folder = folder

    def ask(self, kind: str, **details: object) -> Any:
        assert self.process.stdin and self.process.stdout
        request = json.dumps({"kind": kind, **details}, default=str)
        print(request, file=self.process.stdin, flush=True)
        answer = json.loads(self.process.stdout.readline() or '{"error": "Node has ended"}')
        if "error" in answer:
            raise BenchError(answer["error"])
        return answer.get("value")

    def measure_ceilings(self) -> Any:
        module = self.folder / "ceiling.wasm"
        flags = ["--target=wasm32", "-msimd128", "-O3", "-nostdlib", "-Wl,--no-entry"]
        subprocess.run(["clang-19", *flags, HERE / "ceiling_wasm.c", "-o", module], check=True)
        return self.ask("ceilings", path=module)

    def open(
        self, workload: Workload, threads: int, is_peer: bool, native: list[Array]
    ) -> Callable[[float], float]:
        """Checks the outputs, and returns what times a turn."""
        inputs = []
        for index, array in enumerate(workload.inputs):
            name, path = workload.input_names[index], self.folder / f"input_{index}"
            array.tofile(path)
            inputs.append({"name": name, "type": array.dtype, "dims": array.shape, "path": path})
        described = {"model": workload.path, "inputs": inputs, "outputs": workload.output_names}
        session = self.ask(
            "open", isPeer=is_peer, workload=described | {"threads": threads}, folder=self.folder
        )
        got = [
            np.fromfile(self.folder / str(index), array.dtype).reshape(array.shape)
            for index, array in enumerate(native)
        ]
        if not (meets_case(got, workload) if workload.expected else deviation(got, native) < 1e-3):
            raise BenchError(f"{'the peer' if is_peer else 'WebAssembly'} gives a wrong output")
        return lambda seconds: self.ask("time", session=session, seconds=seconds)


def measure(workload: Workload, node: Node, args: argparse.Namespace) -> dict[str, float]:
    native = Tenon(args.build, "cpu:isa=baseline").open(workload, 1)
    native.invoke()
    outputs = native.outputs()
    timers: dict[str, Callable[[float], float]] = {
        "native": functools.partial(time_turn, native.invoke),
        "wasm": node.open(workload, 1, False, outputs),
        "threaded": node.open(workload, 2, False, outputs),
    }
    if args.peer and workload.path.suffix == ".onnx":
        timers["peer"] = node.open(workload, 1, True, outputs)
    for name in timers.keys() & {"wasm", "peer"}:
        timers[name](WARM_UP_SECONDS)
    rounds = [[timer(args.seconds) for timer in timers.values()] for _ in range(args.rounds)]
    native.close()
    node.ask("close")
    return dict(zip(timers, map(statistics.median, zip(*rounds, strict=True)), strict=True))


def print_row(title: str, cells: list[str]) -> None:
    print(f"| {title} | {' | '.join(cells)} |", flush=True)


def run_all(node: Node, args: argparse.Namespace) -> None:
    ceilings = node.measure_ceilings()
    print(f"{describe_cpu()}, Node {subprocess.getoutput('node --version')}")
    print(f"Ceilings: {ceilings['f32']:.1f} GMAC/s in f32, {ceilings['int8']:.1f} in int8\n")
    print_row("Model", list(COLUMNS))
    print_row("---", ["--:"] * len(COLUMNS))
    ratios: dict[str, list[float]] = {title: [] for title in COLUMNS}
    for model in args.models or SUITE:
        workload = load_workload(model, args.build, {})
        ms = measure(workload, node, args)
        ms["ceiling"] = time_at_ceiling(workload, args.build, ceilings)
        cells = []
        for title, (above, below) in COLUMNS.items():
            if below and ms.get(above):
                ratios[title].append(ms[above] / ms[below])
                cells.append(f"{ratios[title][-1]:.2f}")
            else:
                cells.append("" if below else f"{ms[above]:.4g}")
        print_row(workload.name, cells)
    means = [f"{statistics.geometric_mean(each):.2f}" if each else "" for each in ratios.values()]
    print_row("Geometric mean", means)


def main() -> None:
    args = parse_arguments()
    try:
        with tempfile.TemporaryDirectory() as folder:
            node = Node(args, Path(folder))
            with node.process:
                run_all(node, args)
    except (BenchError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
