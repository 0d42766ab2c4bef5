#!/usr/bin/env python3
"""Generates the node cases of the installed onnx package, and runs `tenon check` on them.

Each case has the tolerance that ONNX's own runner gives it. $TENON names the command (default:
build/tenon). Needs numpy and onnx.
"""

import argparse
import json
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import onnx
from cases import tenon
from onnx import numpy_helper
from onnx.backend.test.case import node
from onnx.backend.test.case.test_case import TestCase

BFLOAT16_RTOL = 2**-6  # from Runner.assert_similar_outputs


def serialized(value: Any, info: onnx.ValueInfoProto) -> bytes:
    if info.type.HasField("sequence_type"):
        value = numpy_helper.from_list(value, info.name)
    elif info.type.HasField("optional_type"):
        value = numpy_helper.from_optional(value, info.name)
    elif not isinstance(value, onnx.TensorProto):
        value = numpy_helper.from_array(np.asarray(value), info.name)
    return bytes(value.SerializeToString())


def write(case: TestCase, folder: Path) -> None:
    assert case.model and case.data_sets
    graph = case.model.graph
    folder.mkdir()
    onnx.save(case.model, folder / "model.onnx")
    types = {output.type.tensor_type.elem_type for output in graph.output}
    rtol = max(case.rtol, BFLOAT16_RTOL) if types == {onnx.TensorProto.BFLOAT16} else case.rtol
    (folder / "data.json").write_text(json.dumps({"rtol": rtol, "atol": case.atol}))
    for number, (inputs, outputs) in enumerate(case.data_sets):
        data = folder / f"test_data_set_{number}"
        data.mkdir()
        for side, values, infos in (
            ("input", inputs, graph.input),
            ("output", outputs, graph.output),
        ):
            for index, value in enumerate(values):
                (data / f"{side}_{index}.pb").write_bytes(serialized(value, infos[index]))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-b", "--backend", action="append", help="may repeat (default: cpu)")
    args = parser.parse_args()
    warnings.simplefilter("ignore", RuntimeWarning)  # some cases overflow on purpose
    print(f"onnx {onnx.__version__}, with ml_dtypes {ml_dtypes.__version__}")
    with tempfile.TemporaryDirectory() as root:
        for case in node.collect_testcases():
            write(case, Path(root, case.name))
        for backend in args.backend or ["cpu"]:
            result = tenon("check", "-b", backend, root)
            print(f"{backend}:\n{result.stdout}{result.stderr}".replace(f"{root}/", ""), end="")
            if result.returncode < 0:
                return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
