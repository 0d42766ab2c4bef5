"""What a client's script calls. It knows nothing of Tenon: compare.py switches the runtime.

A script is run as `SCRIPT TASK THREADS`. A task gets ready, and returns the work to be timed. The
work returns its answer: a list of strings, or an array of numbers.
"""

import json
import re
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

Work = Callable[[], Any]
MARK = "client: "  # sets our lines apart from whatever the libraries print

_WORDS = "a small model reads each line of the text and gives back numbers that say what it means"
SENTENCES = [" ".join((_WORDS.split() * 3)[i % 7 :][: 6 + i * 5 % 31]) for i in range(64)]


def _say(**facts: Any) -> None:
    print(f"\n{MARK}{json.dumps(facts)}", flush=True)


def serve(tasks: Mapping[str, Callable[[int], Work]]) -> None:
    """Answers once, and then times the work for each line of input."""
    work = tasks[sys.argv[1]](int(sys.argv[2]))
    answer = np.asarray(work()).tolist()
    libraries = set(re.findall(r"(?m)/.*\.so[.\d]*$", Path("/proc/self/maps").read_text()))
    _say(answer=answer, libraries=sorted(libraries))
    for _ in sys.stdin:
        began = time.perf_counter()
        work()
        _say(seconds=time.perf_counter() - began)
