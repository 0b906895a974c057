"""Traces a torch function into a graph, with the operations that compile to the fastest code."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._subclasses import FakeTensorMode
from torch.fx.experimental import symbolic_shapes
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._pytree import tree_flatten

from pgbench.compilation.library import Wrapper
from pgbench.errors import InputError
lazy from pgbench.compilation import lowering

InputSpecs = tuple[tuple[torch.dtype, tuple[int | None, ...]], ...]
"""The dtype and shape of each input. None stands for the batch size, which varies."""

TRACED_BATCH_SIZE = 509
"""The same for every caller, so that the generated code does not depend on the first one."""

INDUCTOR_OPTIONS = {
    "cpp.threads": 1,
    "cpp.vec_isa_ok": True,  # Skips half a minute of test compilations.
    "cpp.enable_floating_point_contract_flag": "fast",
    "assert_indirect_indexing": False,
    "pattern_matcher": False,  # It would undo _decompose_addmm.
    "realize_cpu_opcount_threshold": 20,  # Store a tanh, or it is recomputed for every output.
    "fallback_random": True,  # A plug-in draws the same random numbers as it does uncompiled.
    "cpp.descriptive_names": False,
    "size_asserts": False,
    "alignment_asserts": False,
    "benchmark_harness": False,
}

# The rational approximation of tanh that XLA and MLIR use, highest power first.
TANH_NUMERATOR = (
    -2.76076847742355e-16,
    2.00018790482477e-13,
    -8.60467152213735e-11,
    5.12229709037114e-08,
    1.48572235717979e-05,
    6.37261928875436e-04,
    4.89352455891786e-03,
)
TANH_DENOMINATOR = (
    1.19825839466702e-06,
    1.18534705686654e-04,
    2.268434632439e-03,
    4.89352518554385e-03,
)


def approximate_tanh(x: Tensor) -> Tensor:
    """Return tanh(x) to within a few float32 roundings, at a fraction of the cost."""
    x = x.clamp(-7.9053111, 7.9053111)

    def evaluate_polynomial(coefficients: tuple[Any, ...]) -> Any:
        return functools.reduce(lambda total, term: total * (x * x) + term, coefficients)

    return x * evaluate_polynomial(TANH_NUMERATOR) / evaluate_polynomial(TANH_DENOMINATOR)


def _decompose_addmm(bias: Tensor, left: Tensor, right: Tensor) -> Tensor:
    """Add the bias separately, so that it fuses with the following activation."""
    return left @ right + bias


def _decompose_mm(left: Tensor, right: Tensor) -> Any:
    """Multiply elementwise when a dimension is 1, which is faster than a BLAS call."""
    is_unit = (
        symbolic_shapes.statically_known_true(size == 1) for size in (*left.shape, right.shape[1])
    )
    return (left.unsqueeze(2) * right).sum(1) if any(is_unit) else NotImplemented


def _decompose_bmm(left: Tensor, right: Tensor) -> Tensor:
    """Multiply elementwise, which is faster than BLAS on one row and independent of pack size."""
    return (left.unsqueeze(2) * right.transpose(1, 2).unsqueeze(1)).sum(-1)


DECOMPOSITIONS: dict[Any, Callable[..., Tensor]] = {
    torch.ops.aten.tanh.default: approximate_tanh,
    torch.ops.aten.addmm.default: _decompose_addmm,
    torch.ops.aten.mm.default: _decompose_mm,
    torch.ops.aten.bmm.default: _decompose_bmm,
}


INTEGER_DIVISIONS = ("floor_divide", "remainder", "fmod", "div")


def copy_contiguously(output: Tensor) -> Tensor:
    """Copy `output`, so that no result is a view of an input."""
    return output.clone(memory_format=torch.contiguous_format)


class Trace:
    """The graph of `function` for inputs of the given dtypes and shapes."""

    def __init__(
        self,
        function: Callable[..., Any],
        input_specs: InputSpecs,
        batch_size: int = TRACED_BATCH_SIZE,
    ) -> None:
        def call_flattened(*tensors: Tensor) -> tuple[Tensor, ...]:
            result = function(*tensors)
            outputs, result_spec = tree_flatten(result)
            self.result_spec = None if result is None else result_spec
            return () if result is None else tuple(map(copy_contiguously, outputs))

        self.input_specs = input_specs
        example_inputs = [
            torch.zeros([size or batch_size for size in shape], dtype=dtype)
            for dtype, shape in input_specs
        ]
        mode = FakeTensorMode(shape_env=symbolic_shapes.ShapeEnv(), allow_non_fake_inputs=True)
        dynamic, static = symbolic_shapes.DimDynamic.DUCK, symbolic_shapes.DimDynamic.STATIC
        fake_inputs = [
            mode.from_tensor(
                example,
                symbolic_context=symbolic_shapes.StatelessSymbolicContext(
                    [dynamic if size is None else static for size in shape]
                ),
            )
            for example, (_, shape) in zip(example_inputs, input_specs, strict=True)
        ]
        with mode:
            self.graph: torch.fx.GraphModule = make_fx(call_flattened, DECOMPOSITIONS)(*fake_inputs)
        self._require_dynamic_batch_size()
        self._reject_integer_division()

    @property
    def computation(self) -> str:
        """A text that is equal for two traces only if they compile to the same library."""
        constants = [constant.tolist() for constant in self.graph.buffers()]
        return repr((self.graph.code, constants, self.input_specs, INDUCTOR_OPTIONS))

    def build_library(self) -> tuple[bytes, Wrapper]:
        content, wrapper = lowering.build_library(self.graph, INDUCTOR_OPTIONS)
        self._require_dynamic_batch_size()
        return content, wrapper

    def _reject_integer_division(self) -> None:
        """A division by zero would raise a C++ exception, which ends the process."""
        for node in self.graph.graph.nodes:
            is_division = getattr(node.target, "_opname", "").rstrip("_") in INTEGER_DIVISIONS
            if is_division and not node.meta["val"].is_floating_point():
                if isinstance(divisor := node.args[1], torch.fx.Node) or not divisor:
                    raise InputError("it divides integers by a value that could be 0")

    def _require_dynamic_batch_size(self) -> None:
        """Some operations silently fix the batch size, and the library would overrun its inputs."""
        inputs = self.graph.graph.find_nodes(op="placeholder")
        for node, (_, shape) in zip(inputs, self.input_specs, strict=True):
            if None in shape and symbolic_shapes.is_concrete_int(node.meta["val"].shape[0]):
                raise InputError("it needs a fixed number of rows, as len() and convolutions do")
