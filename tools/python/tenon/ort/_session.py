"""InferenceSession."""

import functools
import json
import os
import threading
import time
import types
import weakref
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tenon import _core
from tenon._errors import Error, NotFoundError, warn
from tenon._model import Model, Options
from tenon._source import PathOrBytes, Source, StrPath
from tenon.ort import _errors, _metadata, _options, _providers, _types
from tenon.ort._binding import IOBinding
from tenon.ort._devices import OrtEpDevice
from tenon.ort._environment import CPU_MEMORY, OrtMemoryInfo
from tenon.ort._metadata import ModelMetadata, NodeArg
from tenon.ort._origin import Origin
from tenon.ort._programs import Programs
from tenon.ort._providers import ProviderOptions, Providers
from tenon.ort._values import OrtValue

Names = Sequence[str] | None
Feed = Mapping[str, Any]


class InferenceSession:
    """Several threads may run one session at once. The options may be ONNX Runtime's own.

    Other libraries read the attributes that have a namesake in ONNX Runtime, such as `_model_path`.
    """

    def __init__(
        self,
        path_or_bytes: PathOrBytes,
        sess_options: Any = None,
        providers: Providers = None,
        provider_options: ProviderOptions = None,
        **kwargs: Any,
    ) -> None:
        model = (
            bytes(path_or_bytes)
            if isinstance(path_or_bytes, bytes | bytearray | memoryview)
            else os.fsdecode(path_or_bytes)
        )
        self._model_path = model if isinstance(model, str) else None
        self._model_bytes = model if isinstance(model, bytes) else None
        self._sess_options = _options.SessionOptions() if sess_options is None else sess_options
        self._providers = _providers.get_available_providers()
        self._fallback_providers, self._enable_fallback = [_providers.CPU], True
        self._provider_options: dict[str, dict[str, str]] = {_providers.CPU: {}}
        self._profiling_start_time_ns = time.time_ns() if self._sess_options.enable_profiling else 0
        self.set_providers(providers, provider_options)
        try:
            self._load(model, kwargs.get("disabled_optimizers") or ())
        except Error as error:
            raise _errors.translated(error, _errors.LOADING) from None

    # ---- Loading ----

    def _load(self, model: str | bytes, disabled_optimizers: Sequence[str]) -> None:
        options = self._sess_options
        _options.check_session_options(options)
        origin = _options.origin_of(model, options)
        source = origin.load()
        _options.check_not_cancelled(options)
        self._describe(source)
        fuses = _options.fuses_quantization(options, disabled_optimizers)
        settings: Options = {
            "threads": max(options.intra_op_num_threads, 0),
            "disabled_passes": None if fuses else "quantized",
            "profile": bool(options.enable_profiling),
            "shapes": self._fix_dimensions(_options.dimension_sizes(options)),
        }
        self._programs = Programs(origin, source, settings, self._overridable_initializers)
        self._unread_inputs = [self._inputs_meta[i] for i in _core.unread_inputs(source.handle)]
        self._sess = types.SimpleNamespace(  # in ONNX Runtime, the native session
            inputs_meta=self._inputs_meta,
            outputs_meta=self._outputs_meta,
            overridable_initializers=self._overridable_initializers,
            model_meta=self._model_meta,
            session_options=options,
            run=functools.partial(InferenceSession.run, weakref.proxy(self)),
        )
        _options.check_not_cancelled(options)
        if options.optimized_model_filepath:
            self._save_copy(options.optimized_model_filepath, origin, source)

    def _describe(self, source: Source) -> None:
        facts = {
            name: text if isinstance(text, str) else text.decode(errors="replace")
            for name, text in source.metadata().items()
        }
        entry = source.entry(None)
        self._model_meta = _metadata.describe(facts)
        self._inputs_meta = _metadata.node_args("input", entry.inputs, facts)
        self._outputs_meta = _metadata.node_args("output", entry.outputs, facts)
        # The JSON form keeps the entries, but not the initializers.
        self._overridable_initializers = (
            [] if source.format == "json" else _metadata.initializers(facts)
        )
        self._input_names = {arg.name for arg in self._inputs_meta + self._overridable_initializers}
        self._output_indices = {spec.name: i for i, spec in enumerate(entry.outputs)}
        self._output_numbers = [_types.FROM_TENON[spec.element_type] for spec in entry.outputs]

    def _fix_dimensions(self, sizes: Mapping[str, int]) -> dict[str, list[int | None]]:
        """Gives the shapes of the inputs that change."""
        declared = self._inputs_meta
        self._inputs_meta = _metadata.with_sizes(declared, sizes)
        self._outputs_meta = _metadata.with_sizes(self._outputs_meta, sizes)
        return {
            arg.name: [dim if isinstance(dim, int) else None for dim in arg.shape]
            for arg, before in zip(self._inputs_meta, declared, strict=True)
            if arg != before
        }

    def _save_copy(self, path: StrPath, origin: Origin, source: Source) -> None:
        """Programs go on to load the optimized model. Tenon optimizes whatever it loads."""
        if source.format != "onnx" or _options.asks_for_ort_format(self._sess_options):
            warn("Tenon writes optimized_model_filepath only from ONNX to ONNX")
        elif not (
            self._model_path and Path(path).exists() and Path(path).samefile(self._model_path)
        ):
            Path(path).write_bytes(origin.as_one_file(source))

    # ---- Running ----

    def _check_input(self, name: str) -> None:
        if name not in self._input_names:
            known = [arg.name for arg in self._inputs_meta]
            error = NotFoundError(f'no input is called "{name}"; the model has {known}')
            raise _errors.translated(error, _errors.RUNNING)

    def _output_index(self, name: str) -> int:
        if name not in self._output_indices:
            known = list(self._output_indices)
            error = NotFoundError(f'no output is called "{name}"; the model has {known}')
            raise _errors.translated(error, _errors.RUNNING)
        return self._output_indices[name]

    def _execute(
        self, feed: Feed, targets: Sequence[Any] | None, run_options: Any
    ) -> Sequence[Any]:
        """Each output has a target, as `_run_into` takes them. None stands for all new arrays."""
        inputs = {
            name: value._as_input() if type(value) is OrtValue else value
            for name, value in feed.items()
            if value is not None
        }
        try:
            program = self._programs.find(inputs)
            model, idle = program.take(), program.idle
            if run_options is not None:
                with _options.terminable(model, run_options, idle.append):
                    return _call(model, inputs, targets)
            try:
                return _call(model, inputs, targets)
            finally:
                idle.append(model)
        except Error as error:
            raise _errors.translated(error, _errors.RUNNING) from None

    def run(self, output_names: Names, input_feed: Feed, run_options: Any = None) -> list[Any]:
        if not output_names:
            return list(self._execute(input_feed, None, run_options))
        indices = [self._output_index(name) for name in output_names]
        targets: list[Any] = [False] * len(self._output_numbers)
        for index in indices:
            targets[index] = None
        results = self._execute(input_feed, targets, run_options)
        return [results[index] for index in indices]

    def run_with_ort_values(
        self, output_names: Names, input_dict_ort_values: Feed, run_options: Any = None
    ) -> list[OrtValue]:
        names = output_names or [arg.name for arg in self._outputs_meta]
        results = self.run(names, input_dict_ort_values, run_options)
        return [
            OrtValue._from_result(result, self._output_numbers[self._output_indices[name]])
            for name, result in zip(names, results, strict=True)
        ]

    def run_async(
        self,
        output_names: Names,
        input_feed: Feed,
        callback: Callable[[list[Any], Any, str], object],
        user_data: Any,
        run_options: Any = None,
    ) -> None:
        """Calls back from another thread, with the results and a message that is empty or why not."""

        def work(feed: Feed) -> None:
            try:
                results, message = self.run(output_names, feed, run_options), ""
            except Error as error:
                results, message = [], str(error)
            callback(results, user_data, message)

        threading.Thread(target=work, args=[dict(input_feed)]).start()

    create_ortvalue_from_shape_and_type = OrtValue.ortvalue_from_shape_and_type

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def _completed(self, bound: dict[str, Any]) -> dict[str, Any]:
        """A binding may leave out the inputs that nothing reads."""
        zeros = {
            arg.name: np.zeros([d if isinstance(d, int) else 0 for d in arg.shape], dtype)
            for arg in self._unread_inputs
            if arg.name not in bound and (dtype := _types.STORAGE_BY_NAME.get(arg.type)) is not None
        }
        return zeros | bound

    def run_with_iobinding(self, iobinding: IOBinding, run_options: Any = None) -> None:
        if not iobinding._targets:
            raise _errors.InvalidArgument("no output is bound")
        targets: list[Any] = [False] * len(self._output_numbers)
        for name, value in iobinding._targets.items():
            is_direct = value and value._number not in (_types.BFLOAT16, _types.STRING)
            targets[self._output_index(name)] = value._tensor() if value and is_direct else None
        results = self._execute(self._completed(iobinding._inputs), targets, run_options)
        for name, value in iobinding._targets.items():
            index = self._output_indices[name]
            if value is None or results[index] is not value._contents:
                made = OrtValue._from_result(results[index], self._output_numbers[index])
                if value is None:
                    iobinding._results[name] = made
                else:
                    value.update_inplace(made)

    # ---- Looking inside ----

    def get_inputs(self) -> list[NodeArg]:
        return _metadata.with_sizes(self._inputs_meta, {})

    def get_outputs(self) -> list[NodeArg]:
        return _metadata.with_sizes(self._outputs_meta, {})

    def get_overridable_initializers(self) -> list[NodeArg]:
        return _metadata.with_sizes(self._overridable_initializers, {})

    def get_input_memory_infos(self) -> list[OrtMemoryInfo]:
        return [CPU_MEMORY] * len(self._inputs_meta)

    def get_output_memory_infos(self) -> list[OrtMemoryInfo]:
        return [CPU_MEMORY] * len(self._outputs_meta)

    def get_input_epdevices(self) -> list[OrtEpDevice]:
        return [OrtEpDevice()] * len(self._inputs_meta)

    def get_modelmeta(self) -> ModelMetadata:
        return self._model_meta

    def get_session_options(self) -> Any:
        return self._sess_options

    def get_providers(self) -> list[str]:
        return self._providers

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return self._provider_options

    def set_providers(
        self, providers: Providers = None, provider_options: ProviderOptions = None
    ) -> None:
        _providers.check(providers, provider_options)

    def set_ep_dynamic_options(self, options: Mapping[str, str]) -> None:
        """The CPU's provider has none."""

    def disable_fallback(self) -> None:
        self._enable_fallback = False  # there is no other provider to fall back from

    def enable_fallback(self) -> None:
        self._enable_fallback = True

    def get_tuning_results(self) -> list[object]:
        return []

    def set_tuning_results(self, results: object, *, error_on_invalid: bool = False) -> None:
        """They are for GPUs."""

    def get_profiling_start_time_ns(self) -> int:
        return self._profiling_start_time_ns

    def end_profiling(self) -> str:
        """Writes a trace with each kernel's total time, and gives its path; empty if there is none."""
        if not self._profiling_start_time_ns:
            return ""
        events, start = [], 0.0
        for step in (
            step
            for model in list(self._programs.declared.idle)
            for step in model.profile(reset=True)
        ):
            op, name, _ = step.nodes[0] if step.nodes else (step.kernel, step.kernel, 0)
            details = {"op_name": op, "provider": _providers.CPU, "calls": step.calls}
            place = {
                "ph": "X",
                "pid": os.getpid(),
                "tid": 0,
                "ts": start,
                "dur": step.nanoseconds / 1e3,
            }
            events.append({"cat": "Node", "name": f"{name}_kernel_time", "args": details} | place)
            start += step.nanoseconds / 1e3
        began = time.localtime(self._profiling_start_time_ns / 1e9)
        path = (
            f"{self._sess_options.profile_file_prefix}_{time.strftime('%F_%H-%M-%S', began)}.json"
        )
        Path(path).write_text(json.dumps(events))
        self._profiling_start_time_ns = 0
        return path


def _call(model: Model, inputs: dict[str, Any], targets: Sequence[Any] | None) -> Sequence[Any]:
    if targets is None or type(model) is not Model:  # a subclass converts maps in _run
        return model._run(**inputs)
    return model._run_into(inputs, tuple(targets))
