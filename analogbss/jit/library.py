"""Compiles kernels for this processor, keeps their code on disk, and calls them free of the GIL."""

import contextlib
import ctypes
import functools
import hashlib
import math
import os
import struct
import threading
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
import numpy as np
import platformdirs
from numpy.typing import DTypeLike, NDArray

from analogbss import files
from analogbss.errors import AnalogBSSError
from analogbss.jit.kernel import ENTRY, Kernel
from analogbss.jit.values import DOUBLE, INTEGER, Number, Pointer

CPU_VARIABLE = "ANALOGBSS_CPU"
_FOLDER = platformdirs.user_cache_path("analogbss") / "code"
CACHE_LINE = 64  # Bytes.
_MOST_LOADED, _MOST_KEPT = 512, 2000
_LOCK = threading.RLock()


class Function:
    """A compiled kernel. Its arrays must be contiguous, and of the kind that it declares."""

    def __init__(self, kernel: Kernel, result: Number) -> None:
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine())
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(_object_code(kernel.text(result))))
        self._engine.finalize_object()
        self._kinds = tuple(INTEGER if isinstance(each, Pointer) else each.kind for each in kernel.arguments)
        self._entry = self._engine.get_function_address(ENTRY)
        types = (ctypes.c_double if kind == DOUBLE else ctypes.c_int64 for kind in self._kinds)
        self._call = ctypes.CFUNCTYPE(ctypes.c_int64, *types)(self._entry)

    def bind(self, *arguments: Any) -> Callable[..., int]:
        """With its first arguments fixed. They lie in one table, since ctypes charges each call for each argument."""
        layout = "q" + "".join("d" if kind == DOUBLE else "q" for kind in self._kinds[: len(arguments)])
        table = np.frombuffer(struct.pack(layout, self._entry, *map(_address, arguments)), np.int64)
        relay = _relay(self._kinds, len(arguments))
        bound = functools.partial(relay._call, table.ctypes.data)
        vars(bound)["owners"] = self, relay, table, arguments
        return bound

    def __call__(self, *arguments: Any) -> int:
        return self._call(*map(_address, arguments))


def _address(argument: Any) -> Any:
    if not isinstance(argument, np.ndarray):
        return argument
    if not argument.flags.c_contiguous:
        raise TypeError("A kernel takes only contiguous arrays.")
    return argument.ctypes.data


def generated(write: Callable[..., Number]) -> Callable[..., Function]:
    """Turns `write(kernel, *structure)` into a function from the structure to its compiled kernel."""

    @functools.lru_cache(maxsize=_MOST_LOADED)
    def load(*structure: Any) -> Function:
        kernel = Kernel()
        return Function(kernel, write(kernel, *structure))

    @functools.wraps(write)
    def load_once(*structure: Any) -> Function:
        with _LOCK:
            return load(*structure)

    return load_once


@generated
def _relay(kernel: Kernel, kinds: tuple[str, ...], fixed: int) -> Number:
    """Calls the function whose address heads a table, with the rest of the table and then its own arguments."""
    table = kernel.array_argument(INTEGER)
    stored = [table.viewed_as(DOUBLE if kind == DOUBLE else INTEGER)[k] for k, kind in enumerate(kinds[:fixed], 1)]
    return kernel.call(table[0], *stored, *map(kernel.argument, kinds[fixed:]))


def aligned(shape: int | tuple[int, ...], dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = (shape if isinstance(shape, int) else math.prod(shape)) * np.dtype(dtype).itemsize
    buffer = np.zeros(size + CACHE_LINE, np.uint8)
    start = -buffer.ctypes.data % CACHE_LINE
    return buffer[start : start + size].view(dtype).reshape(shape)


@functools.cache
def _processor() -> tuple[str, str]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    if chosen := os.environ.get(CPU_VARIABLE):
        return chosen, ""
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def vector_bytes() -> int:
    """The width of the vector registers that code is compiled for, counting a narrower one as AVX's."""
    cpu, features = _processor()
    return 64 if "+avx512f" in features or cpu == "x86-64-v4" else 32


def _machine() -> Any:
    cpu, features = _processor()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(cpu, features, opt=2, jit=True)


def _object_code(text: str) -> bytes:
    """A file is named after all that its code depends on, and begins with a digest of its name and its code."""
    name = _digest(f"{llvm.llvm_version_info} {llvm.get_process_triple()} {_processor()} {text}".encode()).hex()
    path = _FOLDER / name
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        if stored[:20] == _digest(name.encode() + stored[20:]):
            return stored[20:]
    code = _compile(text)
    with contextlib.suppress(OSError, AnalogBSSError):  # A cache that cannot be written costs only time.
        files.keep(path, _digest(name.encode() + code) + code)
        if name.startswith("0") and len(kept := list(path.parent.iterdir())) > _MOST_KEPT:  # Looks one time in 16.
            for old in sorted(kept, key=lambda each: each.stat().st_mtime)[: len(kept) // 2]:
                old.unlink()
    return code


def _digest(data: bytes) -> bytes:
    return hashlib.blake2b(data, digest_size=20).digest()


def _compile(text: str) -> bytes:
    """The code is written as it should run, so a few cheap passes do as well as LLVM's whole pipeline."""
    machine, module = _machine(), llvm.parse_assembly(text)
    module.triple, module.data_layout = llvm.get_process_triple(), str(machine.target_data)
    module.verify()
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_instruction_combine_pass()
    passes.add_simplify_cfg_pass()
    passes.add_loop_rotate_pass()
    passes.add_aggressive_dce_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=1)))
    return machine.emit_object(module)
