"""Tenon as an engine, called from Python as the peers are, straight from a build folder."""

import ctypes
import functools
from ctypes import byref, c_char_p, c_int32, c_int64, c_size_t, c_uint32, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
from peers import Session
from suite import Array, BenchError, Workload, numpy_type

# In the order of tn_dtype.
TYPE_NAMES = "none f32 f16 bf16 f64 i8 i16 i32 i64 u8 u16 u32 u64 bool i4 u4 c64 c128"


class Error(ctypes.Structure):
    _fields_ = (("code", c_int32), ("message", ctypes.c_char * 1020))


class Shape(ctypes.Structure):
    _fields_ = (("rank", c_int32), ("dims", c_int64 * 8))


class Type(ctypes.Structure):
    _fields_ = (("dtype", c_int32), ("kind", c_int32), ("shape", Shape))


class CompileOptions(ctypes.Structure):
    """The first fields of tn_compile_options."""

    _fields_ = (
        ("size", c_size_t),
        ("backends", ctypes.POINTER(c_void_p)),
        ("backend_count", c_size_t),
        ("signature", c_char_p),
        ("input_shapes", ctypes.POINTER(ctypes.POINTER(Shape))),
        ("input_shape_count", c_size_t),
        ("placement", c_char_p),
        ("share_state", c_void_p),
        ("disabled_passes", c_char_p),
        ("observers", c_void_p * 3),
        ("threads", c_uint32),
    )


class Tenon:
    formats: tuple[str, ...] = (".tflite", ".circle", ".onnx", ".json")

    def __init__(self, build: Path, backend: str) -> None:
        self.library = ctypes.CDLL(str(build.resolve() / "libtenon.so"))
        self.library.tn_version.restype = c_char_p
        self.library.tn_executable_input.restype = c_void_p
        self.library.tn_executable_output.restype = c_void_p
        self.library.tn_tensor_type.restype = ctypes.POINTER(Type)
        self.version: str = self.library.tn_version().decode()
        self.error = Error()
        self.runtime = self.create("tn_runtime_create", None)
        self.backend = self.create("tn_backend_create", self.runtime, backend.encode())

    def call(self, function: str, *arguments: Any) -> None:
        if getattr(self.library, function)(*arguments, byref(self.error)):
            raise BenchError(self.error.message.decode(errors="replace"))

    def create(self, function: str, *arguments: Any) -> c_void_p:
        handle = c_void_p()
        self.call(function, *arguments, byref(handle))
        return handle

    def read_output(self, executable: c_void_p, index: int) -> Array:
        tensor = c_void_p(self.library.tn_executable_output(executable, c_size_t(index)))
        found = self.library.tn_tensor_type(tensor).contents
        dtype = numpy_type(TYPE_NAMES.split()[found.dtype])
        array = np.empty(found.shape.dims[: found.shape.rank], dtype)
        self.call("tn_tensor_read", tensor, array.ctypes, c_size_t(array.nbytes))
        return array

    def open(self, workload: Workload, threads: int) -> Session:
        shapes = [ctypes.pointer(Shape(array.ndim, array.shape)) for array in workload.inputs]
        options = CompileOptions(
            size=ctypes.sizeof(CompileOptions),
            backends=ctypes.pointer(self.backend),
            backend_count=1,
            input_shapes=(ctypes.POINTER(Shape) * len(shapes))(*shapes),
            input_shape_count=len(shapes),
            threads=threads,
        )
        model = self.create("tn_model_load", self.runtime, bytes(workload.path))
        try:
            executable = self.create("tn_compile", model, byref(options))
        finally:
            self.library.tn_model_release(model)
        for index, array in enumerate(workload.inputs):
            tensor = c_void_p(self.library.tn_executable_input(executable, c_size_t(index)))
            self.call("tn_tensor_write", tensor, array.tobytes(), c_size_t(array.nbytes))
        self.error.code = 0

        def outputs() -> list[Array]:
            if self.error.code:
                raise BenchError(self.error.message.decode(errors="replace"))
            return [self.read_output(executable, i) for i in range(len(workload.output_names))]

        return Session(
            functools.partial(self.library.tn_executable_run, executable, byref(self.error)),
            outputs,
            lambda: self.library.tn_executable_release(executable),
        )
