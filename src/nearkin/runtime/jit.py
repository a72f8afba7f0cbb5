"""The one place that says how Numba compiles and caches."""

import hashlib
import logging
import platform
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path
from types import FunctionType, SimpleNamespace
from typing import Any, TypeVar, cast

from llvmlite import binding
from numba.core import caching, codegen, config, event, types
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

from nearkin.runtime.process import collection_paused

Function = TypeVar("Function", bound=Callable[..., Any])

# No fastmath: totals must round as NumPy's do. No reference counts: kernels only borrow arrays.
_FLAGS = {
    "nogil": True,
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
    "no_rewrites": True,
    "nopython": True,
}
_INLINED = {"forceinline": True, "no_cpython_wrapper": True}


def _unlisted_features() -> list[str]:
    """LLVM does not list Arm's dot product. Linux does, and every Mac has it."""
    if platform.machine() not in ("aarch64", "arm64") or config.CPU_NAME or config.CPU_FEATURES is not None:
        return []
    description = Path("/proc/cpuinfo")
    has_it = platform.system() == "Darwin" or (description.exists() and "asimddp" in description.read_text().split())
    return ["+dotprod"] if has_it else []


_UNLISTED = _unlisted_features()
_LISTED = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
_FEATURES = ",".join(filter(None, [_LISTED, *_UNLISTED]))
_PROCESSOR = config.CPU_NAME or binding.get_host_cpu_name()
_PACKAGE = Path(__file__).parent.parent
# Everything but a kernel's own file that its machine code depends on.
_SOURCES = sorted(_PACKAGE.glob("runtime/*.py")) + sorted(_PACKAGE.glob("search/**/*.py"))
_BUILD = b"".join(map(Path.read_bytes, _SOURCES)) + f"{_PROCESSOR} {_FEATURES} {config.BOUNDSCHECK}".encode()


def processor_has(feature: str) -> bool:
    return f"+{feature}" in _FEATURES.split(",")


def helper(function: Function) -> Function:
    """A part of a kernel, inlined where it is called."""
    return cast(Function, _Dispatcher(function, targetoptions=_FLAGS | _INLINED, pipeline_class=_HelperCompiler))


def kernel(function: Function) -> Function:
    """A function that Python calls. It compiles on first need, once per machine and per kind of argument."""
    variants: dict[tuple[Any, ...], Any] = {}

    @wraps(function)
    def call(*arguments: Any) -> Any:
        kinds = tuple([getattr(argument, "dtype", None) or type(argument) for argument in arguments])
        if kinds in variants:
            return variants[kinds](*arguments)
        with event.install_listener("numba:compile", _Announcer()):
            return variants.setdefault(kinds, _dispatcher(function, kinds))(*arguments)

    return cast(Function, call)


def _dispatcher(function: Callable[..., Any], kinds: tuple[Any, ...]) -> Any:
    # Numba names its cache files after the function. It misses edits to other files, and processes that compile two
    # variants at once can write the same file. A name that digests the sources and the variant avoids both.
    variant = FunctionType(function.__code__, function.__globals__)
    source = Path(function.__code__.co_filename).read_bytes()
    variant.__qualname__ += "_" + hashlib.sha256(_BUILD + source + repr(kinds).encode()).hexdigest()[:16]
    dispatcher = _Dispatcher(variant, targetoptions=_FLAGS, pipeline_class=_KernelCompiler if _UNLISTED else Compiler)
    with suppress(RuntimeError):  # no folder is writable
        dispatcher._cache = _Cache(variant)
    return dispatcher


class _Dispatcher(CPUDispatcher):  # type: ignore[misc]
    """Compiles even under NUMBA_DISABLE_JIT, which people set to debug their own code. Lanes cannot run as Python."""

    def compile(self, signature: Any) -> Any:
        with global_compiler_lock, collection_paused():
            disabled, config.DISABLE_JIT = config.DISABLE_JIT, 0
            try:
                return super().compile(signature)
            finally:
                config.DISABLE_JIT = disabled

    def get_call_template(self, kinds: Any, keywords: Any) -> Any:
        # Without this, a helper is compiled once more for each literal that it is given, such as a first value of 0.
        return super().get_call_template(tuple(map(types.unliteral, kinds)), keywords)


class _HelperCompiler(Compiler):  # type: ignore[misc]
    """Numba would optimize each helper and make machine code of it, and again for each helper that calls it."""

    def __init__(self, typing: Any, target: Any, _: Any, *rest: Any) -> None:
        super().__init__(typing, target, _HelperLibrary(target.codegen(), "helper"), *rest)


class _HelperLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Only ever linked into a kernel, which is optimized whole. So it has no address, nor a place for globals."""

    codegen = SimpleNamespace(set_env=lambda *_: None)

    def _optimize_functions(self, _: Any) -> None:
        pass

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0


class _KernelCompiler(Compiler):  # type: ignore[misc]
    """Lets a kernel use the features that LLVM does not list, and changes nothing for other users of Numba."""

    def __init__(self, typing: Any, target: Any, _: Any, *rest: Any) -> None:
        library = _KernelLibrary(target.codegen(), "kernel")
        library.enable_object_caching()
        super().__init__(typing, target, library, *rest)


class _KernelLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if function.blocks:
                # llvmlite's own `add` refuses any attribute that has a value.
                set.add(function.attributes, f'"target-features"="{_FEATURES}"')
        super().add_ir_module(module)


class _ReadOnlyLocator(caching.InTreeCacheLocator):  # type: ignore[misc]
    """Numba passes over a folder that it cannot write to, even one that holds the kernel, as a container's may."""

    @classmethod
    def from_function(cls, function: Any, file: str) -> Any:
        usual = (caching.InTreeCacheLocator, caching.UserWideCacheLocator)
        for kind in (caching.UserProvidedCacheLocator,) if config.CACHE_DIR else usual:
            locator = kind(function, file)
            if any(Path(locator.get_cache_path()).glob(f"*.{function.__qualname__}-*.nbi")):
                return locator
        return None


class _CacheFinder(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_ReadOnlyLocator, *caching.CompileResultCacheImpl._locator_classes)


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    """A file that is empty, cut short or cannot be written costs only the time to compile again."""

    _impl_class = _CacheFinder

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # unpickling can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, result)


class _Announcer(event.Listener):  # type: ignore[misc]
    def on_start(self, _: Any) -> None:
        _announce()

    def on_end(self, _: Any) -> None:
        pass


@cache
def _announce() -> None:
    logging.getLogger("nearkin").info("Compiling for this kind of job. It takes a few seconds, the first time.")
