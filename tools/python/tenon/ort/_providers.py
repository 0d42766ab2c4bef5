"""Execution providers. Like ONNX Runtime's CPU build, Tenon warns of others and uses the CPU."""

from collections.abc import Mapping, Sequence
from typing import Any

from tenon._errors import warn

Providers = Sequence[str | tuple[str, Mapping[str, Any]]] | None
ProviderOptions = Sequence[Mapping[str, Any]] | None

CPU = "CPUExecutionProvider"
_AZURE = "AzureExecutionProvider"  # the CPU build lists it, so programs ask for it
_OTHERS = "Tensorrt CUDA MIGraphX OpenVINO Dnnl VitisAI QNN Nnapi CoreML Dml WebGpu Xnnpack CANN"


def get_available_providers() -> list[str]:
    return [CPU]


def get_all_providers() -> list[str]:
    """Those that a program may ask for, whether or not they are available."""
    return [*(f"{name}ExecutionProvider" for name in _OTHERS.split()), _AZURE, CPU]


def check(providers: Providers, options: ProviderOptions) -> None:
    if providers and options is not None and len(providers) != len(options):
        warn("providers and provider_options differ in length: using the CPU")
    for provider in [providers] if isinstance(providers, str) else providers or ():
        name = provider if isinstance(provider, str) else provider[0]
        if name not in (CPU, _AZURE):
            # Programs filter the warning by its first words.
            warn(f"Specified provider '{name}' is not in available provider names: using the CPU")
