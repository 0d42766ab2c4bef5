"""Inputs and outputs that stay bound from one run to the next."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tenon.ort import _types
from tenon.ort._errors import Fail, InvalidArgument
from tenon.ort._values import OrtValue, check_device

if TYPE_CHECKING:
    from tenon.ort._session import InferenceSession


class IOBinding:
    """A run reads and writes bound memory directly, so one buffer can be an input and an output.

    Memory that is bound by its address must last for as long as runs use it.
    """

    def __init__(self, session: "InferenceSession") -> None:
        self._session = session
        self._inputs: dict[str, Any] = {}
        self._targets: dict[str, OrtValue | None] = {}  # None: each run makes a new value
        self._results: dict[str, OrtValue] = {}

    def bind_cpu_input(self, name: str, arr_on_cpu: Any) -> None:
        self._session._check_input(name)
        self._inputs[name] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self.bind_cpu_input(name, ortvalue)

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: Any,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        check_device(device_type)
        self.bind_cpu_input(name, OrtValue._at_address(element_type, shape, buffer_ptr))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue | None) -> None:
        number = self._session._output_numbers[self._session._output_index(name)]
        if ortvalue is not None and ortvalue.element_type() != number:
            wanted = _types.TENSOR_NAMES[number]
            raise InvalidArgument(f'output "{name}" is {wanted}, not {ortvalue.data_type()}')
        self._targets[name] = ortvalue
        self._results.pop(name, None)

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        check_device(device_type)
        if buffer_ptr is None:
            self.bind_ortvalue_output(name, None)
        elif element_type is None or shape is None:
            raise InvalidArgument("buffer_ptr needs an element_type and a shape")
        else:
            self.bind_ortvalue_output(name, OrtValue._at_address(element_type, shape, buffer_ptr))

    def synchronize_inputs(self) -> None:
        """The CPU's memory is always up to date."""

    synchronize_outputs = synchronize_inputs

    def get_outputs(self) -> list[OrtValue]:
        """In the order in which they were first bound."""
        values = [target or self._results.get(name) for name, target in self._targets.items()]
        if None in values:
            raise Fail("the outputs have no values before a run")
        return list(filter(None, values))

    get_outputs_as_ortvaluevector = get_outputs

    def copy_outputs_to_cpu(self) -> list[Any]:
        contents = (value._as_input() for value in self.get_outputs())
        return [None if item is None else item.copy() for item in contents]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._targets.clear()
        self._results.clear()
