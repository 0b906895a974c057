"""Compiles plain torch functions, and vectorizes them over a pack of runs.

The algorithms can be read without this package: with `enabled=False`, each function is simply
called. Otherwise it is traced once, gradients included, and kernels.py loads a shared library
built from the trace, which costs a few microseconds per call.
"""

import functools
import zlib
from collections.abc import Callable, Hashable
from time import perf_counter
from types import FunctionType, ModuleType
from typing import Any, cast

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from pgbench.compilation import kernels
from pgbench.compilation.errors import CompilerUnavailableError, print_notice
from pgbench.utils import user_code
from pgbench.utils.randomness import preserve_rng_state

_kernels: dict[Hashable, kernels.Kernel | str] = {}
"""By signature: a function's kernel, or the reason why a plug-in cannot be compiled."""
compilation_seconds = 0.0
"""This process's time spent tracing, building and loading kernels."""


def map_tensors[T](function: Callable[[Tensor], Tensor], structure: T) -> T:
    """Apply `function` to every tensor in a nested structure of tuples, lists and dicts."""
    return tree_map_only(Tensor, function, structure)


def compile_function[T](
    function: Callable[..., T], *bound_arguments: Any, enabled: bool
) -> Callable[..., T]:
    """Return `functools.partial(function, *bound_arguments)`, compiled if `enabled`.

    Arguments may be nested, and whatever is not a tensor is compiled in as a constant. The last
    argument of a call is the batch: its tensors share their first dimension, and one compilation
    serves any length of it.
    """
    if not enabled:
        return functools.partial(function, *bound_arguments)
    return _CompiledFunction(function, bound_arguments)


def vectorize_over_runs(
    function: Callable[..., Tensor],
    *bound_arguments: Any,
    stacked_arguments: list[Any],
    out: Tensor,
    compiled: bool,
) -> Callable[[], object]:
    """Return a function that sets `out[i] = function(*bound_arguments, *arguments_of_run_i)`.

    The tensors in `stacked_arguments` have one row per run, and are read again by each call.
    """
    arguments_by_run = [
        map_tensors(functools.partial(torch.select, dim=0, index=index), stacked_arguments)
        for index in range(len(out))
    ]

    # Without compilation, batched matrix products round differently for different pack sizes.
    def call_sequentially() -> None:
        for index, arguments in enumerate(arguments_by_run):
            out[index] = function(*bound_arguments, *arguments)

    if not compiled:
        return call_sequentially
    arguments = function, bound_arguments, (out, stacked_arguments)
    return bind_tensors(_call_vectorized, *arguments, fallback=call_sequentially)


def bind_tensors(
    function: Callable[..., None], *arguments: Any, fallback: Callable[[], None] | None = None
) -> Callable[[], object]:
    """Compile `function(*arguments)`, which changes its tensors in place, for repeated calls.

    If it cannot be compiled, the result calls `fallback`, which defaults to the function itself.
    """
    kernel, tensors = _find_kernel(function, arguments)
    if isinstance(kernel, kernels.Kernel):
        return kernel.library.bind(tensors)
    return _report_fallback(fallback or functools.partial(function, *arguments), kernel)


def _call_vectorized(
    function: Callable[..., Tensor], bound_arguments: tuple[Any, ...], pack: tuple[Tensor, Any]
) -> None:
    out, stacked_arguments = pack
    out.copy_(torch.func.vmap(functools.partial(function, *bound_arguments))(*stacked_arguments))


class _CompiledFunction[T]:
    """A repeated call with the same argument objects skips the kernel's lookup and its wrapper.

    That applies to a function without a result, such as a training step.
    """

    def __init__(self, function: Callable[..., T], bound_arguments: tuple[Any, ...]) -> None:
        self.function, self.bound_arguments = function, bound_arguments
        self.previous_arguments: tuple[Any, ...] = None, None
        self.repeat_call: Callable[[], Any]

    def __call__(self, *arguments: Any) -> T:
        first, second = self.previous_arguments
        if len(arguments) == 2 and arguments[0] is first and arguments[1] is second:
            return self.repeat_call()

        all_arguments = *self.bound_arguments, *arguments
        kernel, tensors = _find_kernel(self.function, all_arguments)
        if not isinstance(kernel, kernels.Kernel):
            return _report_fallback(functools.partial(self.function, *all_arguments), kernel)()
        if kernel.result_spec is not None or len(arguments) != 2:
            return kernel.run(tensors)
        self.previous_arguments, self.repeat_call = arguments, kernel.library.bind(tensors)
        return cast("T", self.repeat_call())


def _find_kernel(
    function: Callable[..., Any], arguments: tuple[Any, ...]
) -> tuple[kernels.Kernel | str, list[Tensor]]:
    """Return the kernel of `function(*arguments)` and the tensors to call it with.

    In place of the kernel, a string says why the function cannot be compiled, or why a kernel
    would misread these particular tensors.
    """
    tensors: list[Tensor] = []
    static_signature = _compute_signature(arguments[:-1], tensors, 0)
    batch_start = len(tensors)
    key = function, static_signature, batch_start, _compute_signature(arguments[-1], tensors, 1)
    # A kernel does not check its inputs, and a step rule plug-in may pass any slice of a batch.
    batch_sizes = {tensor.shape[0] for tensor in tensors[batch_start:]}
    if len(batch_sizes) > 1 or not all(map(Tensor.is_contiguous, tensors)):
        return "a batch's tensors are not contiguous, or differ in length", tensors
    if key not in _kernels:
        global compilation_seconds
        start_time = perf_counter()
        _kernels[key] = _load_kernel(function, arguments, tensors, batch_start, _describe(key))
        compilation_seconds += perf_counter() - start_time
    return _kernels[key], tensors


def _report_fallback[T](function: Callable[[], T], reason: str) -> Callable[[], T]:
    """Wrap the uncompiled `function` so that it prints `reason` once."""

    def call_uncompiled() -> T:
        result = function()  # First, because an ordinary error in a plug-in also prevents tracing.
        print_fallback_reason(reason)
        return result

    return call_uncompiled


@functools.cache
def print_fallback_reason(reason: str) -> None:
    text = f"some of your code runs uncompiled, more slowly: {reason}"
    print_notice(text, marker_suffix=f"-{zlib.crc32(reason.encode())}")


def _compute_signature(value: Any, tensors: list[Tensor], dynamic_dimension_count: int) -> Hashable:
    """Return what a kernel depends on in `value`, and append its tensors in pytree order."""
    if isinstance(value, Tensor):
        tensors.append(value)
        return value.dtype, value.shape[dynamic_dimension_count:]
    if isinstance(value, dict):
        return *value, _compute_signature(list(value.values()), tensors, dynamic_dimension_count)
    if isinstance(value, tuple | list):
        items = [_compute_signature(item, tensors, dynamic_dimension_count) for item in value]
        return type(value), *items
    return value


def _describe(value: Any) -> str | None:
    """Describe a signature identically in every process, or return None if it has a plug-in."""
    if hasattr(value, "compilation_key"):
        return _describe(value.compilation_key)
    if isinstance(value, tuple):
        items = list(map(_describe, value))
        return None if None in items else f"({','.join(map(str, items))})"
    if isinstance(value, type | FunctionType):
        is_builtin = value.__module__.partition(".")[0] in ("pgbench", "builtins")
        name = f"{value.__module__}.{value.__qualname__}"
        return name if is_builtin and "<" not in name else None
    if isinstance(value, ModuleType):
        return value.__name__
    return None if callable(value) else repr(value)


def _load_kernel(
    function: Callable[..., Any],
    arguments: tuple[Any, ...],
    tensors: list[Tensor],
    batch_start: int,
    description: str | None,
) -> kernels.Kernel | str:
    def call_with_tensors(*replacements: Tensor) -> Any:
        iterator = iter(replacements)
        return function(*map_tensors(lambda _: next(iterator), arguments))

    input_specs = tuple(
        (tensor.dtype, (None, *tensor.shape[1:]) if index >= batch_start else tuple(tensor.shape))
        for index, tensor in enumerate(tensors)
    )
    if description:
        return kernels.load_builtin_kernel(call_with_tensors, input_specs, description)
    try:
        with preserve_rng_state():
            return kernels.load_plugin_kernel(call_with_tensors, input_specs)
    except CompilerUnavailableError:
        raise
    except Exception as error:
        return user_code.format_user_error(error).splitlines()[0][:300]
