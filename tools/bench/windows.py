"""Times the suite with the Windows build under Wine, and with the Linux build, by turns."""

import argparse
import json
import statistics
import subprocess
from pathlib import Path
from typing import Any

from suite import CACHE, CASES, DATA, FETCHED, ROOT


def ask(*words: str | Path) -> Any:
    return json.loads(subprocess.check_output([*words, "--json"]))


def suite_models(tenon: Path) -> dict[str, list[str]]:
    """The words that give `tenon bench` each model. Those not yet fetched are left out."""
    models = {case.split("/")[1]: [str(DATA / "models" / case)] for case in CASES}
    for name, (path, shape) in FETCHED.items():
        if (CACHE / path).exists():
            inputs = ask(tenon, "info", CACHE / path)["inputs"]
            shapes = [f"--shape={port['name']}={'x'.join(map(str, shape))}" for port in inputs]
            models[name] = [str(CACHE / path), *shapes]
    return models


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/dev windows bench", description=__doc__)
    parser.add_argument("--linux", type=Path, default=ROOT / "build", help="its build folder")
    parser.add_argument("--windows", type=Path, default=ROOT / "build-windows")
    parser.add_argument("--backend", default="cpu:threads=1")
    parser.add_argument("--seconds", default="0.3", help="for each model in each round")
    parser.add_argument("--rounds", type=int, default=5, help="the best median of them counts")
    args = parser.parse_args()

    options = ["--backend", args.backend, "--seconds", args.seconds]
    commands = [[args.linux / "tenon"], ["wine", args.windows / "tenon.exe"]]
    print(f"{'model':26}{'Linux ms':>10}{'Wine ms':>10}{'ratio':>7}")
    ratios = []
    for name, model in suite_models(args.linux / "tenon").items():
        rounds = [
            [ask(*command, "bench", *model, *options)["median_ms"] for command in commands]
            for _ in range(args.rounds)
        ]
        linux, windows = map(min, zip(*rounds, strict=True))
        ratios.append(windows / linux)
        print(f"{name:26}{linux:10.3f}{windows:10.3f}{ratios[-1]:7.2f}", flush=True)
    print(f"{'geometric mean':46}{statistics.geometric_mean(ratios):7.2f}")


if __name__ == "__main__":
    main()
