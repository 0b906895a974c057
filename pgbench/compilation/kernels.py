"""The on-disk cache of compiled functions.

A library is named after its traced computation, so a stale one is never loaded. Tracing takes
seconds, so an index also finds pgbench's own functions by their source and their arguments.
Cache keys leave out the compiler, so that a cluster node without one can load the kernels.
"""

import hashlib
import io
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import torch
from filelock import FileLock
from platformdirs import user_cache_path
from torch import Tensor
from torch.utils import _pytree as pytree

from pgbench.compilation.errors import CompilerUnavailableError
from pgbench.compilation.library import Library, Wrapper
from pgbench.errors import InputError
from pgbench.utils import files, machine
from pgbench.utils.paths import list_package_sources
from pgbench.utils.progress import report_compilation
lazy from pgbench.compilation.tracing import InputSpecs, Trace

# Read at import, because a later edit does not change the code that this process runs.
SOURCE_HASHES = [
    files.hash_file(path)
    for path in list_package_sources(
        "algorithms", "compilation", "core", "environments", "training"
    )
]
WRAPPER_HASHES = [
    files.hash_file(Path(__file__).with_name(name)) for name in ("library.py", "lowering.py")
]
"""These modules determine the format of a library's wrapper."""
compiler_versions: set[str] = set()
"""The compilers that built the libraries that this process has loaded."""


def register_result_type[T: type](named_tuple: T) -> T:
    """Let compiled functions return `named_tuple`, whose name the index must store."""
    pytree._register_namedtuple(named_tuple, serialized_type_name=named_tuple.__name__)
    return named_tuple


class Kernel(NamedTuple):
    library: Library
    result_spec: pytree.TreeSpec | None
    """The structure of the traced function's result, or None if it has no result."""

    def run(self, inputs: list[Tensor]) -> Any:
        outputs = self.library.run(inputs)
        return None if self.result_spec is None else self.result_spec.unflatten(outputs)


def load_builtin_kernel(
    function: Callable[..., Any], input_specs: InputSpecs, description: str
) -> Kernel:
    """Load a function that pgbench's source and `description` determine, tracing it only once."""
    index_path = _get_cache_path(repr((SOURCE_HASHES, description)), ".json")
    with suppress(OSError, InputError):  # The index entry is missing or damaged.
        entry = files.read_json(index_path)
        result_spec = entry["result"] and pytree.treespec_loads(entry["result"])
        if kernel := _open_library(index_path.with_name(entry["library"]), result_spec):
            return kernel

    trace = Trace(function, input_specs)
    kernel, library_path = _open_or_build_library(trace)
    result = trace.result_spec and pytree.treespec_dumps(trace.result_spec)
    with suppress(OSError):  # A read-only cache is still usable.
        entry = {"library": library_path.name, "result": result}
        files.write_atomically(index_path, files.encode_json(entry))
    return kernel


def load_plugin_kernel(function: Callable[..., Any], input_specs: InputSpecs) -> Kernel:
    """Load a function that calls a plug-in, which must be traced in every process."""
    trace = Trace(function, input_specs)
    # A trace would freeze a counter, a random number from Python or a test of the batch size.
    if trace.computation != Trace(function, input_specs, batch_size=23).computation:
        raise InputError("it computes something else on each call")
    return _open_or_build_library(trace)[0]


def _open_or_build_library(trace: Trace) -> tuple[Kernel, Path]:
    path = _get_cache_path(repr((WRAPPER_HASHES, trace.computation)), ".so")
    if kernel := _open_library(path, trace.result_spec):
        return kernel, path
    if not (compiler_version := machine.get_compiler_version()):
        raise CompilerUnavailableError("there is no working C++ compiler")
    try:
        # Jobs that start together wait for the first one's build.
        with report_compilation(), FileLock(path.with_suffix(".lock")):
            if not (kernel := _open_library(path, trace.result_spec)):
                _write_library(path, *trace.build_library(), compiler_version)
                kernel = _open_library(path, trace.result_spec)
    except OSError as error:
        raise CompilerUnavailableError(f"the kernel cache is not writable: {error}") from None
    if not kernel:
        raise CompilerUnavailableError(f"the compiled library {path} cannot be loaded")
    return kernel, path


def _write_library(path: Path, content: bytes, wrapper: Wrapper, compiler_version: str) -> None:
    torch.save(wrapper, serialized_wrapper := io.BytesIO())
    contents = {".so": content, ".wrapper": serialized_wrapper.getvalue()}
    metadata = {"crc32": [*map(zlib.crc32, contents.values())], "compiler": compiler_version}
    for suffix, content in (contents | {".meta": files.encode_json(metadata)}).items():
        files.write_atomically(path.with_suffix(suffix), content)


def _open_library(path: Path, result_spec: pytree.TreeSpec | None) -> Kernel | None:
    """Return None if the library is missing, damaged or incompatible with this system."""
    try:
        metadata = files.read_json(path.with_suffix(".meta"))
        contents = path.read_bytes(), path.with_suffix(".wrapper").read_bytes()
        if [*map(zlib.crc32, contents)] != metadata["crc32"]:  # Loading it could raise SIGBUS.
            return None
        library = Library(path, torch.load(io.BytesIO(contents[1]), weights_only=True))
    except OSError, InputError:
        return None
    compiler_versions.add(metadata["compiler"])
    return Kernel(library, result_spec)


def _get_cache_path(content: str, suffix: str) -> Path:
    instruction_set = torch.backends.cpu.get_cpu_capability()
    key = content, torch.__version__, machine.get_cpu_features(), instruction_set
    name = hashlib.sha256(repr(key).encode()).hexdigest()[:24]
    return user_cache_path("pgbench") / f"{name}{suffix}"
