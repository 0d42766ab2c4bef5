"""ONNX Runtime's settings for the process. They tune its logs, threads and memory, not results."""

import enum
from dataclasses import dataclass
from typing import Any

from tenon._core import VERSION

RELEASE = "1.32.0"  # of ONNX Runtime; the distribution in stand_ins/ says the same


class OrtAllocatorType(enum.IntEnum):
    INVALID = -1
    ORT_DEVICE_ALLOCATOR = 0
    ORT_ARENA_ALLOCATOR = 1


class OrtMemType(enum.IntEnum):
    CPU_INPUT = -2
    CPU_OUTPUT = -1
    CPU = -1
    DEFAULT = 0


class OrtMemoryInfoDeviceType(enum.IntEnum):
    CPU = 0
    GPU = 1
    FPGA = 2
    NPU = 3


class OrtHardwareDeviceType(enum.IntEnum):
    CPU = 0
    GPU = 1
    NPU = 2


class OrtDeviceMemoryType(enum.IntEnum):
    DEFAULT = 0
    HOST_ACCESSIBLE = 5


@dataclass(frozen=True)
class OrtMemoryInfo:
    name: str
    allocator_type: OrtAllocatorType
    device_id: int
    mem_type: OrtMemType


CPU_MEMORY = OrtMemoryInfo("Cpu", OrtAllocatorType.ORT_DEVICE_ALLOCATOR, 0, OrtMemType.DEFAULT)


class OrtArenaCfg:
    """Takes a dictionary of settings, or the first four of them in order."""

    max_mem = 0
    arena_extend_strategy = initial_chunk_size_bytes = max_dead_bytes_per_chunk = -1
    initial_growth_chunk_size_bytes = max_power_of_two_extend_bytes = -1

    def __init__(self, *settings: Any) -> None:
        names = self._IN_ORDER
        vars(self).update(settings[0] if len(settings) == 1 else zip(names, settings, strict=True))

    _IN_ORDER = (
        "max_mem",
        "arena_extend_strategy",
        "initial_chunk_size_bytes",
        "max_dead_bytes_per_chunk",
    )


def get_device() -> str:
    return "CPU"


def get_version_string() -> str:
    return RELEASE


def get_build_info() -> str:
    return f"Tenon {VERSION}, standing in for ONNX Runtime {RELEASE}"


def has_collective_ops() -> bool:
    return False


def print_debug_info() -> None:
    print(get_build_info())


def _accept(*arguments: object, **keywords: object) -> None:
    """Tenon has nothing for this to change."""


create_and_register_allocator = create_and_register_allocator_v2 = _accept
disable_telemetry_events = enable_telemetry_events = _accept
set_default_logger_callback = set_default_logger_severity = set_default_logger_verbosity = _accept
set_global_thread_pool_sizes = preload_dlls = _accept
set_seed = _accept  # a session's random numbers are the same series in every process
