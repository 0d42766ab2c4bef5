"""Stands in for the onnxruntime package."""

import importlib

from tenon import _switch
from tenon.ort._absent import (
    AdapterFormat,
    LoraAdapter,
    ModelCompiler,
    SparseTensor,
    register_execution_provider_library,
    unregister_execution_provider_library,
)
from tenon.ort._binding import IOBinding
from tenon.ort._devices import OrtEpDevice, OrtHardwareDevice, get_ep_devices
from tenon.ort._environment import (
    OrtAllocatorType,
    OrtArenaCfg,
    OrtDeviceMemoryType,
    OrtHardwareDeviceType,
    OrtMemoryInfo,
    OrtMemoryInfoDeviceType,
    OrtMemType,
    create_and_register_allocator,
    create_and_register_allocator_v2,
    disable_telemetry_events,
    enable_telemetry_events,
    get_build_info,
    get_device,
    get_version_string,
    has_collective_ops,
    preload_dlls,
    print_debug_info,
    set_default_logger_callback,
    set_default_logger_severity,
    set_default_logger_verbosity,
    set_global_thread_pool_sizes,
    set_seed,
)
from tenon.ort._metadata import ModelMetadata, NodeArg
from tenon.ort._options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    OrtExecutionProviderDevicePolicy,
    RunOptions,
    SessionOptions,
)
from tenon.ort._providers import get_all_providers, get_available_providers
from tenon.ort._session import InferenceSession
from tenon.ort._values import OrtDevice, OrtValue, copy_tensors

__all__ = [
    "AdapterFormat",
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "LoraAdapter",
    "ModelCompiler",
    "ModelMetadata",
    "NodeArg",
    "OrtAllocatorType",
    "OrtArenaCfg",
    "OrtDevice",
    "OrtDeviceMemoryType",
    "OrtEpDevice",
    "OrtExecutionProviderDevicePolicy",
    "OrtHardwareDevice",
    "OrtHardwareDeviceType",
    "OrtMemType",
    "OrtMemoryInfo",
    "OrtMemoryInfoDeviceType",
    "OrtValue",
    "RunOptions",
    "SessionIOBinding",
    "SessionOptions",
    "SparseTensor",
    "copy_tensors",
    "create_and_register_allocator",
    "create_and_register_allocator_v2",
    "cuda_version",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_build_info",
    "get_device",
    "get_ep_devices",
    "get_version_string",
    "has_collective_ops",
    "package_name",
    "preload_dlls",
    "print_debug_info",
    "register_execution_provider_library",
    "set_default_logger_callback",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_global_thread_pool_sizes",
    "set_seed",
    "unregister_execution_provider_library",
    "version",
]
__version__ = version = get_version_string()
package_name, cuda_version = "onnxruntime", ""

SessionIOBinding = IOBinding


def install() -> None:
    """Makes `import onnxruntime` give Tenon, in this process and in those that it starts."""
    _switch.install("ort", ["onnxruntime"])


capi = importlib.import_module("tenon.ort.capi")  # last, since it imports the names above
