"""Session and run options: Tenon's imitations, and ONNX Runtime's own, which programs also pass.

The real ones do not give back what was added to them, nor tell when `terminate` is set. So those few
members are wrapped, once onnxruntime has been imported, to take a note after doing what they did.
"""

import contextlib
import enum
import functools
import importlib.machinery
import sys
import weakref
from collections.abc import Callable, Iterator, Sequence
from types import ModuleType
from typing import Any

from tenon._errors import ArgumentError, CancelledError, UnsupportedError, warn
from tenon._model import Model
from tenon.ort import _providers
from tenon.ort._errors import ModelLoadCanceled, lacking
from tenon.ort._origin import Origin, Weights
from tenon.ort._values import OrtValue

Call = tuple[str, tuple[Any, ...]]  # a method's name and its arguments

# With "1", these entries change ONNX Runtime's results in ways that Tenon does not follow.
_REFUSED_ENTRIES = (
    "session.set_denormal_as_zero",
    "optimization.enable_gelu_approximation",
    "mlas.enable_gemm_fastmath_arm64_bfloat16",
)
_NOTED_METHODS = {
    "SessionOptions": (
        "__init__",
        "add_free_dimension_override_by_name",
        "add_initializer",
        "add_external_initializers",
        "add_external_initializers_from_files_in_memory",
    ),
    "RunOptions": ("add_active_adapter",),
}

_real_calls: weakref.WeakKeyDictionary[object, list[Call]] = weakref.WeakKeyDictionary()
_runs: weakref.WeakKeyDictionary[object, set[Model]] = weakref.WeakKeyDictionary()


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


class OrtExecutionProviderDevicePolicy(enum.IntEnum):
    DEFAULT = 0
    PREFER_CPU = 1
    PREFER_NPU = 2
    PREFER_GPU = 3
    MAX_PERFORMANCE = 4
    MAX_EFFICIENCY = 5
    MIN_OVERALL_POWER = 6


class _Entries:
    logid = ""
    log_severity_level = -1
    log_verbosity_level = 0
    _entries: tuple[tuple[str, str], ...] = ()

    def _add_entry(self, key: str, value: str) -> None:
        self._entries += ((key, value),)

    def _get_entry(self, key: str) -> str:
        if key not in (entries := dict(self._entries)):
            raise ArgumentError(f'there is no entry "{key}"')
        return entries[key]


class SessionOptions(_Entries):
    """A session honours or refuses each setting that results depend on, and ignores the others."""

    intra_op_num_threads = 0
    inter_op_num_threads = 0
    graph_optimization_level = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode = ExecutionMode.ORT_SEQUENTIAL
    execution_order = ExecutionOrder.DEFAULT
    enable_profiling = False
    profile_file_prefix = "onnxruntime_profile_"
    use_deterministic_compute = False
    use_per_session_threads = True
    enable_mem_reuse = True
    enable_cpu_mem_arena = True
    enable_mem_pattern = True
    optimized_model_filepath = ""
    _calls: tuple[Call, ...] = ()
    _is_load_cancelled = False

    add_session_config_entry = _Entries._add_entry
    get_session_config_entry = _Entries._get_entry

    def add_initializer(self, name: str, value: OrtValue) -> None:
        self._calls += (("add_initializer", (name, value)),)

    def add_external_initializers(self, names: Sequence[str], values: Sequence[OrtValue]) -> None:
        self._calls += (("add_external_initializers", (names, values)),)

    def add_external_initializers_from_files_in_memory(
        self, names: Sequence[str], buffers: Sequence[Any], lengths: Sequence[int]
    ) -> None:
        self._calls += (
            ("add_external_initializers_from_files_in_memory", (names, buffers, lengths)),
        )

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        self._calls += (("add_free_dimension_override_by_name", (name, size)),)

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int) -> None:
        """The dimension stays open."""

    def register_custom_ops_library(self, path: str) -> None:
        """The library is not loaded. A model that needs one of its operators is refused."""

    def set_provider_selection_policy(self, policy: OrtExecutionProviderDevicePolicy) -> None:
        """Every policy ends at the CPU."""

    def set_provider_selection_policy_delegate(self, delegate: object) -> None:
        """There is only the CPU to choose."""

    def add_provider_for_devices(self, devices: Sequence[object], options: object) -> None:
        """The only device is the CPU."""

    def set_load_cancellation_flag(self, value: bool) -> None:
        self._is_load_cancelled = value

    def add_provider(self, provider_name: str, provider_options: Any = None) -> None:
        _providers.check([provider_name], None)

    def has_providers(self) -> bool:
        return False


class RunOptions(_Entries):
    only_execute_path_to_fetches = False
    _terminate = False

    add_run_config_entry = _Entries._add_entry
    get_run_config_entry = _Entries._get_entry

    def add_active_adapter(self, adapter: object) -> None:
        raise lacking("add_active_adapter")

    @property
    def terminate(self) -> bool:
        """While it is true, runs with these options end with CancelledError."""
        return self._terminate

    @terminate.setter
    def terminate(self, value: bool) -> None:
        self._terminate = value
        _cancel_if_terminated(self)


def _entry(options: Any, key: str) -> str:
    with contextlib.suppress(RuntimeError):  # there is no such entry
        return str(options.get_session_config_entry(key))
    return ""


def _is_on(options: Any, key: str) -> bool:
    return _entry(options, key) == "1"


def _calls(options: Any) -> Sequence[Call]:
    return options._calls if isinstance(options, SessionOptions) else _real_calls.get(options, ())


def asks_for_ort_format(options: Any) -> bool:
    by_name = "ORT" if str(options.optimized_model_filepath).endswith(".ort") else ""
    return (_entry(options, "session.save_model_format") or by_name) == "ORT"


def dimension_sizes(options: Any) -> dict[str, int]:
    return {
        arguments[0]: arguments[1]
        for method, arguments in _calls(options)
        if method == "add_free_dimension_override_by_name"
    }


def check_session_options(options: Any) -> None:
    for key in _REFUSED_ENTRIES:
        if _is_on(options, key):
            raise UnsupportedError(f'"{key}" changes results, and Tenon has no such setting')
    if _is_on(options, "session.disable_cpu_ep_fallback"):
        raise ArgumentError('"session.disable_cpu_ep_fallback" leaves no provider to run on')
    if not isinstance(options, SessionOptions) and options not in _real_calls:
        warn("these options were made before tenon.ort was imported, so it cannot see initializers")


def check_not_cancelled(options: Any) -> None:
    if getattr(options, "_is_load_cancelled", False):
        raise ModelLoadCanceled("loading the model was cancelled")


def fuses_quantization(options: Any, disabled_optimizers: Sequence[str]) -> bool:
    """Whether ONNX Runtime would fuse quantize/dequantize groups, which moves results by a step."""
    return (
        int(options.graph_optimization_level) >= GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        and not _is_on(options, "session.disable_quant_qdq")
        and "QDQSelectorActionTransformer" not in disabled_optimizers
    )


def origin_of(model: str | bytes, options: Any) -> Origin:
    folder = _entry(options, "session.model_external_initializers_file_folder_path")
    origin = Origin(model, folder=folder)
    for method, arguments in _calls(options):
        if method == "add_initializer":
            origin.weights[arguments[0]] = Weights(arguments[1].numpy(), is_optional=True)
        elif method == "add_external_initializers":
            for name, value in zip(*arguments, strict=True):
                origin.weights[name] = Weights(value.numpy(), is_optional=False)
        elif method == "add_external_initializers_from_files_in_memory":
            for name, buffer, length in zip(*arguments, strict=True):
                origin.files[name] = memoryview(buffer).cast("B")[:length]
    return origin


def _cancel_if_terminated(options: Any) -> None:
    with contextlib.suppress(KeyError):  # no run is left
        while options.terminate:
            _runs[options].pop().cancel()


@contextlib.contextmanager
def terminable(model: Model, options: Any, release: Callable[[Model], None]) -> Iterator[None]:
    """Releases the model afterwards, unless a cancellation may still be on its way to it."""
    runs = _runs.setdefault(options, set())
    runs.add(model)
    try:
        for method, _ in _real_calls.get(options, ()):
            raise UnsupportedError(f"Tenon has no {method}")
        if options.terminate:
            raise CancelledError("the run options' terminate flag is set")
        yield
    finally:
        with contextlib.suppress(KeyError):
            runs.remove(model)
            release(model)


def _noting(name: str, method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def wrapper(options: object, *arguments: Any, **keywords: Any) -> Any:
        result = method(options, *arguments, **keywords)
        _real_calls.setdefault(options, []).append((name, (*arguments, *keywords.values())))
        return result

    return wrapper


def _watch(onnxruntime: ModuleType) -> None:
    for class_name, names in _NOTED_METHODS.items():
        real = getattr(onnxruntime, class_name, None)
        if not getattr(real, "__module__", "").startswith("onnxruntime"):
            return  # something else goes by that name
        for name in filter(vars(real).__contains__, names):
            setattr(real, name, _noting(name, getattr(real, name)))
    flag = onnxruntime.RunOptions.terminate

    def set_flag(options: object, value: bool) -> None:
        flag.fset(options, value)
        _cancel_if_terminated(options)

    onnxruntime.RunOptions.terminate = flag.setter(set_flag)


class _WatchingLoader(importlib.machinery.SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _watch(module)


class _WatchingFinder:
    def find_spec(self, name: str, *_: Any) -> importlib.machinery.ModuleSpec | None:
        spec = importlib.machinery.PathFinder.find_spec(name) if name == "onnxruntime" else None
        if not (spec and spec.origin and type(spec.loader) is importlib.machinery.SourceFileLoader):
            return None
        spec.loader = _WatchingLoader(name, spec.origin)
        return spec


if sys.modules.get("onnxruntime"):
    _watch(sys.modules["onnxruntime"])
else:
    sys.meta_path.insert(0, _WatchingFinder())
