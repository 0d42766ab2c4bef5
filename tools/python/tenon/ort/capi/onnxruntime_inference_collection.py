"""Where ONNX Runtime defines its Python classes."""

from tenon.ort import InferenceSession, IOBinding, OrtDevice, OrtValue, SparseTensor

__all__ = ["IOBinding", "InferenceSession", "OrtDevice", "OrtValue", "Session", "SparseTensor"]

Session = InferenceSession
