"""Measures Tenon's own overheads: how loading and compiling grow with a model's size, and what a
run of one node costs beside LiteRT's run of kws_int8."""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import onnx
from onnx import TensorProto, helper
from peers import LiteRt
from suite import ROOT, ask_tenon, load_workload

CYCLE = ("Sin", "Neg", "Tanh", "Abs")  # no pass shortens a chain of these


def write_chain(path: Path, length: int) -> Path:
    nodes = [
        helper.make_node(CYCLE[i % len(CYCLE)], [f"v{i}"], [f"v{i + 1}"]) for i in range(length)
    ]
    first, last = (
        helper.make_tensor_value_info(f"v{i}", TensorProto.FLOAT, [1, 16]) for i in (0, length)
    )
    onnx.save(helper.make_model(helper.make_graph(nodes, "chain", [first], [last])), path)
    return path


def preparation_ms(build: Path, model: Path) -> float:
    """In a fresh process."""
    report = ask_tenon(build, "bench", model, "--seconds=0", "--threads=1")
    return float(report["load_ms"] + report["compile_ms"])


def litert_kws_ms(build: Path) -> float:
    session = LiteRt().open(load_workload("kws_int8", build, {}), 1)
    times = []
    for _ in range(2000):
        start = time.perf_counter()
        session.invoke()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="Tenon's build folder")
    build = parser.parse_args().build
    with tempfile.TemporaryDirectory() as folder:
        one, short, long = (write_chain(Path(folder, f"{n}.onnx"), n) for n in (1, 10_000, 100_000))
        rounds = [(preparation_ms(build, short), preparation_ms(build, long)) for _ in range(9)]
        one_ms = ask_tenon(build, "bench", one, "--seconds=0.3", "--threads=1")["median_ms"]
    short_ms, long_ms = (statistics.median(times) for times in zip(*rounds, strict=True))
    print(f"10,000 nodes: {short_ms:.1f} ms; 100,000: {long_ms:.1f} ms; {long_ms / short_ms:.1f}x")
    kws_ms = litert_kws_ms(build)
    print(f"one node: {1000 * one_ms:.3f} us, {one_ms / kws_ms:.2%} of LiteRT's time for kws_int8")


if __name__ == "__main__":
    main()
