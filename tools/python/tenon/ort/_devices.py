"""The devices that execution providers offer, of which there is one: the CPU."""

from dataclasses import dataclass, field

from tenon.ort._environment import (
    CPU_MEMORY,
    OrtDeviceMemoryType,
    OrtHardwareDeviceType,
    OrtMemoryInfo,
)
from tenon.ort._providers import CPU


@dataclass(frozen=True)
class OrtHardwareDevice:
    type: OrtHardwareDeviceType = OrtHardwareDeviceType.CPU
    vendor: str = ""
    vendor_id: int = 0
    device_id: int = 0
    metadata: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class OrtEpDevice:
    ep_name: str = CPU
    ep_vendor: str = "Tenon"
    ep_metadata: dict[str, str] = field(default_factory=dict)
    ep_options: dict[str, str] = field(default_factory=dict)
    device: OrtHardwareDevice = field(default_factory=OrtHardwareDevice)

    def memory_info(self, memory_type: OrtDeviceMemoryType) -> OrtMemoryInfo | None:
        return CPU_MEMORY if memory_type == OrtDeviceMemoryType.DEFAULT else None


def get_ep_devices() -> list[OrtEpDevice]:
    return [OrtEpDevice()]
