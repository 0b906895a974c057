"""Runs a compiled function: a shared library of fused loops, and the wrapper that calls them.

The wrapper is Python code that allocates buffers, and alternates between those loops and matrix
products. On a minibatch, that bookkeeping costs as much as the arithmetic. So a function that is
called repeatedly on the same tensors is recorded once, and its calls are then replayed on the same
buffers, as a CUDA graph would be.
"""

import contextvars
import ctypes
import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

type Call = Callable[[], object]
SCALAR_TYPES: dict[str, Any] = {
    "int64_t": ctypes.c_int64,
    "float": ctypes.c_float,
    "double": ctypes.c_double,
    "bool": ctypes.c_bool,
}


class Wrapper(TypedDict):
    source: str
    """Defines `call(executor, inputs)`, which runs each of its operations through `executor`."""
    parameter_types: dict[str, list[str]]
    """The C++ types of each fused loop's parameters, by its name in the shared library."""
    constants: dict[str, Tensor]
    is_replayable: bool
    """False if a shape or a scalar argument depends on the values of the inputs."""


def to_array(tensor: Tensor) -> Any:
    return (tensor.detach() if tensor.requires_grad else tensor).numpy()


class Executor:
    """Runs a wrapper's operations."""

    def run(self, call: Call, *tensors: object) -> None:
        """Run `call`, which has the addresses of `tensors`."""
        call()

    def run_loop(self, loop: FusedLoop, *arguments: Any) -> None:
        self.run(loop.bind(arguments), *arguments)

    def multiply_matrices(self, left: Tensor, right: Tensor, out: Tensor) -> None:
        if out.dtype is torch.float32 and out.is_contiguous():
            # A call of NumPy's BLAS has less than half the overhead of torch's.
            self.run(
                functools.partial(np.ndarray.dot, to_array(left), to_array(right), out.numpy())
            )
        else:
            self.run_operator(torch.mm, left, right, out=out)

    def run_operator(self, operator: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
        return operator(*arguments, **options)


class Recording(Executor):
    """Runs a wrapper's operations, and keeps them and their buffers for the next time."""

    def __init__(self, call_wrapper: Callable[[Executor], object]) -> None:
        self.call_wrapper = call_wrapper
        self.calls: list[Call] = []
        self.buffers: list[object] = []

    def run(self, call: Call, *tensors: object) -> None:
        call()
        self.calls.append(call)
        self.buffers += tensors

    def run_operator(self, operator: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
        result = operator(*arguments, **options)

        def overwrite_result() -> None:
            new_result = operator(*arguments, **options)
            for old, new in zip(tree_leaves(result), tree_leaves(new_result), strict=True):
                if isinstance(old, Tensor) and old.data_ptr() != new.data_ptr():
                    old.copy_(new)

        self.calls.append(overwrite_result)
        return result

    def record_or_replay(self) -> None:
        for call in self.calls:
            call()
        if not self.calls:
            self.call_wrapper(self)


class FusedLoop:
    def __init__(self, function: Any, parameter_types: list[str]) -> None:
        self.function, function.restype = function, None
        self.scalar_types = [SCALAR_TYPES.get(name.split()[-1]) for name in parameter_types]

    def bind(self, arguments: tuple[Any, ...]) -> Call:
        """Convert `arguments` to C values once, for any number of calls."""
        to_pointer = ctypes.c_void_p.from_param
        values = [
            scalar_type.from_param(argument) if scalar_type else to_pointer(argument.data_ptr())
            for scalar_type, argument in zip(self.scalar_types, arguments, strict=True)
        ]
        return functools.partial(self.function, *values)


class Library:
    def __init__(self, path: Path, wrapper: Wrapper) -> None:
        functions = ctypes.PyDLL(path)
        namespace: dict[str, Any] = dict(wrapper["constants"])
        for name, parameter_types in wrapper["parameter_types"].items():
            namespace[name] = FusedLoop(functions[name], parameter_types)
        exec(wrapper["source"], namespace)
        self.call_wrapper, self.is_replayable = namespace["call"], wrapper["is_replayable"]
        with np.errstate(all="ignore"):  # Training detects NaN values, and reports a divergence.
            self.context = contextvars.copy_context()
            """Silences NumPy's warnings, at a tenth of the cost of entering `np.errstate`."""

    def run(self, inputs: list[Tensor]) -> Sequence[Tensor]:
        """Return the function's outputs, as new tensors."""
        return self.context.run(self.call_wrapper, Executor(), list(inputs))

    def bind(self, inputs: list[Tensor]) -> Call:
        """Return a function that runs on the current values of `inputs`, and discards outputs."""
        if not self.is_replayable:
            return functools.partial(self.run, inputs)
        recording = Recording(functools.partial(self.call_wrapper, args=list(inputs)))
        return functools.partial(self.context.run, recording.record_or_replay)
