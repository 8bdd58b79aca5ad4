"""How hot loops are compiled, and four instructions that numba does not offer.

Those need its private parts, so pyproject.toml caps its version.
"""

import os
import re
import sys
import zlib
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from nnlm.process.folders import private_temporary_folder

_LANES = 32


def kernel(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile on first use and keep the machine code on disk."""
    # numba would keep using that code after an upgrade changed a helper in another file.
    sources = b"".join(_source(module) for module in sorted(_reach(function.__module__)))
    function.__qualname__ += f"_{zlib.crc32(sources):08x}"
    compiler = numba.njit(cache=True, nogil=True, error_model="numpy", **options)
    try:
        return compiler(function)
    except RuntimeError:  # It can write neither beside the source nor in the home.
        os.environ["NUMBA_CACHE_DIR"] = str(private_temporary_folder() / "kernels")
        numba.config.reload_config()
        return compiler(function)


def with_first_arguments(function: Any, first: tuple[Any, ...], rest: tuple[Any, ...]) -> Any:
    """A kernel that is spared 3 µs of finding its version. Call it with the types of `rest`."""
    return partial(function.compile(tuple(map(numba.typeof, (*first, *rest)))), *first)


def summing_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Its sums may be reordered, and so vectorised. Infinities and NaNs keep their meaning."""
    return kernel(function, fastmath={"reassoc", "contract", "nsz"})


@cache
def _source(module: str) -> bytes:
    return Path(str(sys.modules[module].__file__)).read_bytes()


@cache
def _reach(module: str) -> set[str]:
    """The module, and those of ours from which it takes names, directly or not."""
    imported = re.findall(r"^from (nnlm\.[\w.]+) import", _source(module).decode(), re.MULTILINE)
    return {module}.union(*map(_reach, imported))


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a small helper into the kernels that call it."""
    return numba.njit(error_model="numpy", forceinline=True)(function)


@inline
def add_multiple(total: Any, factor: float, row: Any) -> None:
    """Both are contiguous. LLVM's own loop would first test for overlap, on every short row."""
    whole = len(total) & -_LANES
    for start in range(0, whole, _LANES):
        _add_lanes(total, factor, row, start)
    for i in range(whole, len(total)):
        total[i] += factor * row[i]


def _byte_address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), cgutils.voidptr_t)


@intrinsic
def _add_lanes(_: Any, total: Any, factor: Any, row: Any, start: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(context.get_value_type(total.dtype), _LANES)
        sums, terms = (
            builder.bitcast(
                _byte_address(context, builder, kind, array, arguments[3]), vector.as_pointer()
            )
            for kind, array in ((total, arguments[0]), (row, arguments[2]))
        )
        one = builder.insert_element(vector(None), arguments[1], cgutils.int32_t(0))
        factors = builder.shuffle_vector(one, one, ir.VectorType(cgutils.int32_t, _LANES)(None))
        product = builder.fmul(factors, builder.load(terms, align=1))
        builder.store(builder.fadd(builder.load(sums, align=1), product), sums, align=1)

    fits = total.is_c_contig and row.is_c_contig and total.dtype == row.dtype
    return (numba.void(total, total.dtype, row, numba.intp), generate) if fits else None


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start loading `array[index]` into the cache. Harmless if the index is out of bounds."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _byte_address(context, builder, array, *arguments)
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        for_reading, keep_in_all_caches, is_data = map(cgutils.int32_t, (0, 3, 1))
        builder.call(function, [address, for_reading, keep_in_all_caches, is_data])

    return numba.void(array, numba.intp), generate


@intrinsic
def copy_16_bytes(_: Any, target: Any, to: Any, source: Any, start: Any) -> Any:
    """One vector move, from `source[start]` to `target[to]`. Both must have the room."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        destination = _byte_address(context, builder, target, *arguments[:2])
        origin = _byte_address(context, builder, source, *arguments[2:])
        cgutils.raw_memcpy(builder, destination, origin, cgutils.intp_t(16), 1)

    return numba.void(target, numba.intp, source, numba.intp), generate


@intrinsic
def choose(typing: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    """A conditional move, which LLVM may not turn back into a branch that would be mispredicted."""
    kind = typing.unify_types(numba.types.unliteral(if_true), numba.types.unliteral(if_false))

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        chosen = builder.select(*arguments)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return kind(numba.boolean, kind, kind), generate
