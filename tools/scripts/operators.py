"""Writes docs/operators.md from ops.def and from what each backend accepts in `tenon conform`.

Usage: operators.py TENON_COMMAND
"""

import json
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BACKENDS = ("interpreter", "cpu", "opencl")

INTRODUCTION = """\
# Operators

`tools/dev operators` writes this page. The files under `include/tenon/ops/` say what each operator
means. [TFLite and Circle](formats-tflite.md) and [ONNX](formats-onnx.md) operators are lowered to
these.

A cell lists the number formats in which a backend accepted some of `tenon conform`'s cases. It may
still decline particular attributes or shapes, and then the interpreter runs the node; `tenon info`
shows that for a model.

| Format | Means |
|---|---|
| f32, f16, f64, i32, i64, bool | Plain elements. The interpreter also has bf16 wherever it has f16, and the other integer widths |
| int8, uint8, int16 | Quantized, with TensorFlow Lite's rounding. int16 has int8 weights |
| onnx8 | Quantized uint8 with int8 weights, and ONNX's rounding |
| hybrid8, hybrid4 | f32 with int8 or int4 weights |
"""


def families() -> dict[str, list[tuple[str, bool]]]:
    """By file, in the order of ops.def: each operator's name, and whether the host runs it."""
    headers = ROOT / "include"
    found = {}
    for file in re.findall(r'#include "(.+)"', (headers / "tenon/ops.def").read_text()):
        rows = re.findall(r'(?m)^TN_OP\(\d+, \w+, "(\w+)",([^)]*)\)', (headers / file).read_text())
        found[Path(file).name] = [(name, "TN_TRAIT_HOST" in rest) for name, rest in rows]
    return found


def formats_taken(command: str, backend: str) -> dict[str, str]:
    words = [command, "conform", "-b", backend, "--json"]
    report = json.loads(subprocess.run(words, check=True, stdout=subprocess.PIPE).stdout)
    return {row["op"]: row["takes"].replace(" ", ", ") for row in report["operators"]}


def section(file: str, operators: list[tuple[str, bool]], taken: list[dict[str, str]]) -> str:
    lines = [f"\n## {file}\n"]
    rows: dict[tuple[str, ...], list[str]] = {}
    for name, _ in operators:
        if name in taken[0]:
            rows.setdefault(tuple(formats[name] for formats in taken), []).append(name)
    if rows:
        lines += [f"| Operator | {' | '.join(BACKENDS)} |", "|---" * (1 + len(BACKENDS)) + "|"]
        lines += [f"| {', '.join(names)} | {' | '.join(cells)} |" for cells, names in rows.items()]
    for by_host, caption in ((True, "Run by the host"), (False, "With no generated cases")):
        names = [name for name, host in operators if host == by_host and name not in taken[0]]
        if names:
            lines += [""] * (len(lines) > 1) + [f"{caption}: {', '.join(names)}."]
    return "\n".join(lines) + "\n"


def main() -> int:
    if len(sys.argv) != 2:
        print(__doc__, file=sys.stderr)
        return 2
    taken = [formats_taken(sys.argv[1], backend) for backend in BACKENDS]
    sections = [section(file, operators, taken) for file, operators in families().items()]
    (ROOT / "docs/operators.md").write_text(INTRODUCTION + "".join(sections))
    return 0


if __name__ == "__main__":
    sys.exit(main())
