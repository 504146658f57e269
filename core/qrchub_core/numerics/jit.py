"""The decorators that compile all Numba kernels."""

import gc
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from filelock import FileLock
from numba.core import event
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from qrchub_core.numerics.fingerprint import fingerprint

F = TypeVar("F", bound=Callable[..., Any])

# Given a literal 0 or False, Numba would compile the kernel that is called once more.
ZERO, FALSE = cast(int, np.int64(0)), cast(bool, np.bool_(False))


class _InnerLibrary(JITCodeLibrary):  # type: ignore[misc]
    """Each kernel gets a copy of an inner function, so the original needs no machine code."""

    def _optimize_final_module(self) -> None:
        """It is optimised as a part of each kernel."""

    def _finalize_final_module(self) -> None:
        whole: Any = self._final_module
        self._final_module: Any = whole.clone()
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"  # LLVM emits no code for these.
        super()._finalize_final_module()
        self._final_module = whole


class _InnerCompiler(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _InnerLibrary(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


_COMMON = {"error_model": "numpy", "no_cfunc_wrapper": True}
# Python cannot call inner functions. They count no references, so must not make or return arrays.
_INNER = _COMMON | {"no_cpython_wrapper": True, "_nrt": False, "pipeline_class": _InnerCompiler}
_LONGEST_WAIT_SECONDS = 10


def kernel(function: F) -> F:
    """Compile on first use and cache on disk. Division by zero gives infinity, as in NumPy."""
    dispatcher = numba.njit(cache=True, nogil=True, **_COMMON)(function)
    if not numba.config.DISABLE_JIT:
        # Numba checks only the kernel's own file, and would keep old code from any other.
        stamp = fingerprint(Path(function.__code__.co_filename))
        dispatcher._cache._cache_file._source_stamp = stamp
        lock = Path(dispatcher.stats.cache_path, f"{function.__module__}.{function.__name__}.lock")
        dispatcher.compile = partial(_load_or_compile, dispatcher.compile, lock)
    return cast(F, dispatcher)


def helper(function: F) -> F:
    """Compile a small function that is inlined into each kernel that uses it."""
    return cast(F, numba.njit(forceinline=True, **_INNER)(function))


def routine(function: F) -> F:
    """Compile a function that only kernels call, and that is too large to inline."""
    return cast(F, numba.njit(**_INNER)(function))


def prepare_compiler() -> None:
    """Do the set-up that Numba would otherwise do when the first kernel is called."""
    with global_compiler_lock:
        cpu_target.target_context.refresh()


def _load_or_compile(compile_: Callable[[Any], Any], lock: Path, signature: Any) -> Any:
    """If another process is compiling this kernel, wait and load its code from the cache."""
    with global_compiler_lock, ExitStack() as stack:
        with suppress(OSError):  # The other process may be frozen.
            stack.enter_context(FileLock(lock, timeout=_LONGEST_WAIT_SECONDS))
        if gc.isenabled():  # The compiler's many objects would be scanned again and again.
            gc.disable()
            stack.callback(gc.enable)
        return compile_(signature)


class _CompileListener(event.Listener):  # type: ignore[misc]
    def __init__(self, announce: Callable[[], None]) -> None:
        self._announce = announce

    def on_start(self, _: object) -> None:
        self._announce()

    def on_end(self, _: object) -> None:
        pass


def on_compile(announce: Callable[[], None]) -> AbstractContextManager[None]:
    """Call `announce` whenever a kernel that is not in the cache starts to compile."""
    listener = _CompileListener(announce)
    return cast(AbstractContextManager[None], event.install_listener("numba:compile", listener))
