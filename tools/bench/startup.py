"""Measures one runtime in a fresh process: from opening the model's file to the first result, and
the peak memory that this adds. Loading the runtime itself is not counted. compare.py runs this."""

import json
import pickle
import re
import sys
import time
from pathlib import Path

from native import Tenon
from peers import PEERS


def memory(key: str) -> int:
    return 1024 * int(re.findall(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def main() -> None:
    name, build, backend, workload, threads = pickle.load(sys.stdin.buffer)
    engine = Tenon(build, backend) if name == "tenon" else PEERS[name]()
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before = memory("VmRSS")
    start = time.perf_counter()
    session = engine.open(workload, threads)
    session.invoke()
    elapsed = time.perf_counter() - start
    print(json.dumps({"startup_ms": elapsed * 1e3, "added_bytes": memory("VmHWM") - before}))


if __name__ == "__main__":
    main()
