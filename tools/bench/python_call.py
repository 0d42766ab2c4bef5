"""Times one call from Python on a tiny TFLite model, where the binding is most of the cost.

Usage: python_call.py MODEL...
"""

import statistics
import sys
import timeit
from collections.abc import Callable
from typing import Any

import numpy as np
import tenon
import tenon.lite
from ai_edge_litert.interpreter import Interpreter

CALLS, ROUNDS = 2000, 25


def through_interpreter(interpreter: Any, x: Any) -> Callable[[], object]:
    interpreter.allocate_tensors()
    input_index = interpreter.get_input_details()[0]["index"]
    output_index = interpreter.get_output_details()[0]["index"]

    def call() -> object:
        interpreter.set_tensor(input_index, x)
        interpreter.invoke()
        return interpreter.get_tensor(output_index)

    return call


def measure(path: str) -> None:
    model = tenon.load(path, threads=1)
    x = np.ones([dim or 1 for dim in model.inputs[0].shape or ()], model.inputs[0].dtype)
    calls = {
        "model(x)": lambda: model(x),
        "tenon.lite": through_interpreter(tenon.lite.Interpreter(path, num_threads=1), x),
        "LiteRT": through_interpreter(Interpreter(path, num_threads=1), x),
    }
    seconds: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(ROUNDS):  # interleaved, so that all meet the same noise
        for name, call in calls.items():
            seconds[name].append(timeit.timeit(call, number=CALLS) / CALLS)
    medians = (f"{name} {statistics.median(times) * 1e6:.2f} us" for name, times in seconds.items())
    print(f"{path}: {', '.join(medians)}")


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        measure(argument)
