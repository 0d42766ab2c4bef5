"""Writes the cases of tests/tflite/generated_test.c. Needs TensorFlow 2.18.

    python tests/tflite/generator/generate.py tests/tflite/cases.bin

With --rounds N it writes a far larger sweep, which the test reads from TENON_TFLITE_CASES.

The file is a count of cases, then for each: its name, its model, the error that loading must give,
and a count of runs. A run is a list of inputs and a list of outputs. A tensor is its type's name, a
list of dimensions and its bytes. Numbers are u32, and lists and bytes start with their length.
Text ends with a zero.
"""

import argparse
import importlib
import os
import pickle
import struct
import sys
import warnings
import zlib
from collections.abc import Sequence
from pathlib import Path

from cases import FAMILIES, Case, Draw
from files import Array, Writer

tensorflow = importlib.import_module("tensorflow")

MODULES = "arithmetic movement layers recurrent sampling control storage accounting extensions"
for module in MODULES.split():
    importlib.import_module(module)

Runs = Sequence[Sequence[Array]]

# The reference set lacks these, but for the last, whose window it cuts one short.
NO_REFERENCE_KERNEL = ("CEIL", "CUMSUM", "ELU", "RFFT2D", "ROUND", "SEGMENT_SUM", "LOCAL_RESPONSE")


def run_reference(case: Case) -> Runs:
    resolvers = tensorflow.lite.experimental.OpResolverType
    plain = case.name.startswith(NO_REFERENCE_KERNEL)
    interpreter = tensorflow.lite.Interpreter(
        model_content=Writer(case.like or case.model, plain=True).write(),
        experimental_op_resolver_type=resolvers.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        if plain
        else resolvers.BUILTIN_REF,
    )
    interpreter.allocate_tensors()
    runs = []
    for inputs in case.inputs:
        for details, data in zip(interpreter.get_input_details(), inputs, strict=True):
            if tuple(details["shape"]) != data.shape:
                interpreter.resize_tensor_input(details["index"], data.shape)
                interpreter.allocate_tensors()
        for details, data in zip(interpreter.get_input_details(), inputs, strict=True):
            interpreter.set_tensor(details["index"], data)
        interpreter.invoke()
        runs.append([interpreter.get_tensor(d["index"]) for d in interpreter.get_output_details()])
    return runs


def run_apart(case: Case) -> Runs | str:
    """TensorFlow refuses some types by aborting, so each case has a process. A string says why."""
    reading, writing = os.pipe()
    if os.fork() == 0:
        outcome: Runs | str
        try:
            outcome = run_reference(case)
        except (RuntimeError, ValueError) as error:
            outcome = str(error).splitlines()[0]
        with os.fdopen(writing, "wb") as pipe:
            pickle.dump(outcome, pipe)
        os._exit(0)
    os.close(writing)
    with os.fdopen(reading, "rb") as source:
        reply = source.read()
    os.wait()
    return pickle.loads(reply) if reply else "it crashed"


def sized(contents: bytes) -> bytes:
    return struct.pack("<I", len(contents)) + contents


def text(words: str) -> bytes:
    return sized(words.encode() + b"\0")


def listed(items: Sequence[bytes]) -> bytes:
    return struct.pack("<I", len(items)) + b"".join(items)


def encode_tensor(data: Array) -> bytes:
    name = "bool" if data.dtype.kind == "b" else f"{data.dtype.kind}{data.dtype.itemsize * 8}"
    dims = listed([struct.pack("<I", dim) for dim in data.shape])
    return text(name) + dims + sized(data.tobytes())


def encode_case(case: Case, expected: Runs) -> bytes:
    runs = [
        b"".join(listed([encode_tensor(data) for data in side]) for side in run)
        for run in zip(case.inputs, expected, strict=True)
    ]
    model = sized(Writer(case.model, plain=False).write())
    return text(case.name) + model + text(case.error) + listed(runs)


def main() -> None:
    parser = argparse.ArgumentParser(description="Records TensorFlow's results on small models.")
    parser.add_argument("output", type=Path)
    parser.add_argument("--rounds", type=int, default=0, help="sweep every type this many times")
    parser.add_argument("--only", nargs="+", metavar="FAMILY", help="just these families")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", module="tensorflow")
    records = []
    for number in range(max(arguments.rounds, 1)):
        for make in FAMILIES:
            if arguments.only and make.__name__ not in arguments.only:
                continue
            seed = [number, zlib.crc32(make.__name__.encode())]
            for case in make(Draw(seed, thorough=arguments.rounds > 0)):
                outcome = case.expected or (run_apart(case) if case.inputs else [])
                if isinstance(outcome, str):
                    print(f"TensorFlow refused {case.name}: {outcome}", file=sys.stderr)
                else:
                    records.append(encode_case(case, outcome))
    arguments.output.write_bytes(listed(records))
    print(f"{len(records)} cases, {arguments.output.stat().st_size} bytes")


if __name__ == "__main__":
    main()
