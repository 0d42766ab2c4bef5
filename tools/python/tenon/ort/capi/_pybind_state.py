"""Another name for onnxruntime_pybind11_state."""

from tenon.ort.capi.onnxruntime_pybind11_state import *
