"""Turns a traced graph into a shared library and its wrapper, with Inductor.

Inductor generates a Python module that holds the C++ source of each fused loop, and compiles them
one by one. Here they are compiled together, which is several times faster, and the rest of the
module is rewritten for library.py, so that loading it does not import Inductor.
"""

import ast
import functools
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from subprocess import CalledProcessError
from typing import Any

import torch
from torch._inductor import codecache, config
from torch._inductor.debug import DebugContext
from torch._inductor.exc import CppCompileError, InvalidCxxCompiler
from torch._inductor.virtualized import V
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols
lazy from torch._inductor import compile_fx
lazy from torch._inductor.decomposition import select_decomp_table
lazy from torch._inductor.graph import GraphLowering

from pgbench.compilation.errors import CompilerUnavailableError
from pgbench.compilation.library import Wrapper

PREFIX_HEADER = "torch/csrc/inductor/cpp_prefix.h"
BOOKKEEPING_FUNCTIONS = ("empty_strided_cpu", "reinterpret_tensor", "args.clear")
"""A replay keeps the results of these, so they bypass the executor."""


class CppCompiler(codecache.CppCodeCache):
    @classmethod
    def _get_uncompiled_header(cls, device: str) -> str:
        """Return the header to precompile, whose parsing is most of a build's time."""
        return PREFIX_HEADER


def build_library(graph: torch.fx.GraphModule, options: dict[str, Any]) -> tuple[bytes, Wrapper]:
    """Return the content of the shared library and its wrapper. `options` configure Inductor."""
    try:
        with ThreadPoolExecutor(1) as pool, warnings.catch_warnings(action="ignore"):
            # The header is precompiled on another core while this one generates the code.
            header_future = pool.submit(_compile_cpp, "", tuple(options.items()))
            module, constants = _generate_module(graph, options)
            header_future.result()
        cpp_source, parameter_types = _extract_loops(module)
        content = _compile_cpp(cpp_source, tuple(options.items())).read_bytes()
    except (CppCompileError, InvalidCxxCompiler, CalledProcessError) as error:
        lines = str(error).splitlines()
        cause = next((line for line in lines if "error:" in line), lines[0])
        raise CompilerUnavailableError(f"the C++ compiler failed: {cause[-200:]}") from None
    values = [node.meta.get("val") for node in graph.graph.nodes]
    return content, Wrapper(
        source=_rewrite_wrapper(module, parameter_types, constants),
        parameter_types=parameter_types,
        constants=constants,
        is_replayable=not free_unbacked_symbols(values),
    )


@functools.cache
def _compile_cpp(source: str, options: tuple[tuple[str, Any], ...]) -> Path:
    with config.patch(dict(options)):
        source = f"#include <{PREFIX_HEADER}>\n{source}"
        return Path(CppCompiler.load(source, needs_vec_isa=True)._name)


def _generate_module(
    graph: torch.fx.GraphModule, options: dict[str, Any]
) -> tuple[ast.Module, dict[str, torch.Tensor]]:
    """Return Inductor's module for `graph`, and the constant tensors that it names."""
    inputs = [node.meta["val"] for node in graph.graph.find_nodes(op="placeholder")]
    mode = inputs[-1].fake_mode
    # The wrapper needs the batch size as an input of its own, which comes last.
    inputs.append(inputs[-1].shape[0])
    with config.patch(options):
        with mode:
            function = torch.func.functionalize(lambda *values: graph(*values[:-1]))
            functional_graph = make_fx(function, select_decomp_table())(*inputs)
        functional_graph.graph.eliminate_dead_code()
        functional_graph.recompile()
        with V.set_fake_mode(mode), DebugContext():
            compile_fx.view_to_reshape(functional_graph)
            compile_fx.fake_tensor_prop(functional_graph, inputs)
            compile_fx._recursive_post_grad_passes(functional_graph, is_inference=True)
            lowering = GraphLowering(functional_graph, inputs, mode.shape_env, is_inference=True)
            with V.set_graph_handler(lowering), V.set_extern_kernel_nodes([]):
                lowering.run(*inputs)
                return ast.parse(lowering.codegen()[0].value), dict(lowering.constants)


def _extract_loops(module: ast.Module) -> tuple[str, dict[str, list[str]]]:
    """Return the C++ source of all fused loops, and the parameter types of each one."""
    sources, parameter_types = [], {}
    for statement in module.body:
        match statement:
            case ast.Assign([ast.Name(name)], ast.Call(ast.Attribute(_, "cpp_pybinding"), values)):
                parameter_types[name], source = map(ast.literal_eval, values)
                sources.append(source.replace(" kernel(", f" {name}("))
    return "\n".join(sources), parameter_types


def _rewrite_wrapper(module: ast.Module, *defined_names: dict[str, Any]) -> str:
    """Return the source of `Wrapper`. `Library` defines the keys of `defined_names`."""
    (runner,) = (node for node in module.body if isinstance(node, ast.ClassDef))
    (function,) = (node for node in runner.body if getattr(node, "name", "") == "call")
    assert isinstance(function, ast.FunctionDef)
    function.args.args[0].arg = "executor"
    for statement in function.body:
        if isinstance(statement, ast.Expr | ast.Assign) and isinstance(statement.value, ast.Call):
            _pass_to_executor(statement.value)
    function.body.insert(0, ast.parse("args.append(args[-1].shape[0])").body[0])

    names = {node.id for node in ast.walk(function) if isinstance(node, ast.Name)}
    names = names.difference(*defined_names) | {"torch"}
    preamble = module.body[: module.body.index(runner)]
    definitions = [statement for statement in preamble if names & _get_bound_names(statement)]
    return "\n".join(map(ast.unparse, [*definitions, function]))


def _pass_to_executor(call: ast.Call) -> None:
    """Rewrite `call` in place, as a call of the corresponding method of `Executor`."""
    if (name := ast.unparse(call.func)) in BOOKKEEPING_FUNCTIONS:
        return
    if name == "extern_kernels.mm":
        method = "multiply_matrices"
    else:
        method = "run_loop" if name.startswith("cpp_") else "run_operator"
        call.args.insert(0, call.func)
    call.func = ast.Attribute(ast.Name("executor"), method)


def _get_bound_names(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return {alias.asname or alias.name for alias in statement.names}
    return {*map(ast.unparse, statement.targets)} if isinstance(statement, ast.Assign) else set()
