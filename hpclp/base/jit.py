"""Compiles the hot loops, and caches them on disk in a way that many ranks and jobs can share.

Numba's own cache numbers its files through an index, which two processes can write at once and so pair a signature
with another's code. Here a file's name is a hash of everything that went into it, and it appears by an atomic rename.
There is nothing to race for: the lock only saves ranks from compiling the same kernel side by side.
"""

import contextlib
import fcntl
import functools
import hashlib
import logging
import os
import pickle
import sys
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
import platformdirs
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from hpclp import __version__

Function = TypeVar("Function", bound=Callable[..., Any])

# Casts for kernels. An unsigned index needs no test for being negative, but u64 with a signed integer makes a float.
i64, u32, u64 = (cast(Callable[[Any], int], kind) for kind in (np.int64, np.uint32, np.uint64))

log = logging.getLogger("hpclp")

# The kernels that this process did not find in the cache.
compiled: list[str] = []


def kernel(function: Function) -> Function:
    """A hot loop that Python calls. It may not allocate, which spares it all reference counting."""
    _source(function.__module__)
    dispatcher = _Kernel(function, targetoptions=dict(_OPTIONS))
    dispatcher._cache = _DiskCache(function)
    return cast(Function, functools.update_wrapper(dispatcher, function))


def inlined(function: Function) -> Function:
    """A piece of a hot loop, which only kernels call."""
    _source(function.__module__)
    options = {**_OPTIONS, "forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, _Inlined(function, targetoptions=options))


def intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    """A machine instruction for kernels, from a function that gives its signature and emits its LLVM code."""
    return cast(Callable[..., Any], numba.extending.intrinsic(definition))


def address_of(function: Callable[..., float], arity: int) -> int:
    """The address of a kernel of `arity` floats, compiled as a C function that other kernels can call."""
    compiled = cast(Any, function).get_compile_result(numba.float64(*[numba.float64] * arity))
    return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_cfunc_wrapper_name))


def cache_folder() -> Path:
    return Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir()) / "hpclp" / "kernels"


_OPTIONS = {"nopython": True, "_nrt": False, "error_model": "numpy"}
_CHECKSUM_BYTES = 16


class _Kernel(CPUDispatcher):
    _cache: "_DiskCache"

    def compile(self, sig: Any) -> Any:
        # Only a formula is ever called by its address, and the wrapper for that takes time to compile.
        self.targetoptions["no_cfunc_wrapper"] = any(kind != numba.float64 for kind in getattr(sig, "args", sig))
        file = self._cache.file(sig, self.targetctx)
        if os.access(file, os.R_OK):
            return super().compile(sig)
        _announce_compiling()  # also where another rank does it, and this one waits
        with _one_at_a_time(file):
            return super().compile(sig)


class _Inlined(CPUDispatcher):
    def get_call_template(self, args: Any, kws: Any) -> Any:
        """Numba would compile a copy for each constant that is passed, though inlining folds constants anyway."""
        return super().get_call_template([numba.types.unliteral(kind) for kind in args], kws)


class _DiskCache(NullCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def file(self, signature: Any, context: Any) -> Path:
        function = self._function
        arguments = [str(argument) for argument in getattr(signature, "args", signature)]
        machine = (numba.__version__, sys.version, context.codegen().magic_tuple(), os.getenv("NUMBA_BOUNDSCHECK"))
        module = function.__module__  # compiled code looks its module up by name
        key = (module, _sources_digest(module), function.__code__.co_firstlineno, arguments, machine)
        return cache_folder() / f"{function.__name__}-{hashlib.sha256(repr(key).encode()).hexdigest()[:32]}"

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            stored = self.file(sig, target_context).read_bytes()
        except OSError:
            stored = b""
        payload = stored[_CHECKSUM_BYTES:]
        if stored[:_CHECKSUM_BYTES] != _checksum(payload):  # a node that crashes can leave a file with holes
            _announce_compiling()
            compiled.append(self._function.__name__)
            return None
        rtsys.initialize(target_context)
        return CompileResult._rebuild(target_context, *pickle.loads(payload))

    def save_overload(self, sig: Any, cres: Any) -> None:
        file = self.file(sig, cres.target_context)
        draft = file.with_suffix(f".{uuid.uuid4().hex}")
        payload = dumps(cres._reduce())
        try:
            draft.write_bytes(_checksum(payload) + payload)
            draft.replace(file)
        except OSError:  # A read-only or full disk costs a compilation next time, and nothing else.
            with contextlib.suppress(OSError):
                draft.unlink()


def _checksum(payload: bytes) -> bytes:
    return hashlib.sha256(payload).digest()[:_CHECKSUM_BYTES]


@contextlib.contextmanager
def _one_at_a_time(file: Path) -> Iterator[None]:
    with contextlib.ExitStack() as held:
        with contextlib.suppress(OSError):  # no writable folder, or a file system without locks
            file.parent.mkdir(parents=True, exist_ok=True)
            fcntl.flock(held.enter_context(file.with_suffix(".lock").open("w")), fcntl.LOCK_EX)
        yield


@functools.cache
def _sources_digest(module_name: str) -> str:
    """A hash of a module and of those whose kernels or tuples it imports, since their code ends up in its own."""
    module = sys.modules[module_name]
    homes = {getattr(value, "__module__", None) for value in vars(module).values() if _is_compiled_in(value)}
    constants = [(name, value) for name, value in vars(module).items() if isinstance(value, int | float | np.number)]
    digest = hashlib.sha256(_source(module_name) + _source(__name__) + repr((__version__, constants)).encode())
    for home in sorted(home for home in homes if home and home != module_name and home.startswith("hpclp.")):
        digest.update(_sources_digest(home).encode())
    return digest.hexdigest()


@functools.cache
def _source(module_name: str) -> bytes:
    """First read while the module is imported, since an upgrade may replace the file under a running job."""
    return Path(sys.modules[module_name].__file__ or "").read_bytes()


def _is_compiled_in(value: object) -> bool:
    is_tuple_type = isinstance(value, type) and issubclass(value, tuple)
    return is_tuple_type or isinstance(value, CPUDispatcher | numba.core.extending._Intrinsic)


@functools.cache
def _announce_compiling() -> None:
    folder = cache_folder()
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    if os.access(folder, os.W_OK):
        log.info("Compiling kernels. They are kept in %s, and `hpclp compile` makes all the others.", folder)
    else:
        log.info("Compiling kernels. %s is not writable: set NUMBA_CACHE_DIR to keep them for later runs.", folder)
