"""The scan's inner loop: a few queries' codes against a panel of rows' codes, with the sums in registers.

A word packs several columns. A panel holds word 0 of each of its rows, then word 1 of each, and so on. Each word of a
query is sent to every lane, and meets that word of every row. A packing says how two words meet on this processor.
"""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types

from nearkin.runtime.jit import PROCESSOR, processor_has
from nearkin.runtime.lanes import I32, I64, address, broadcast, call_llvm, instruction
from nearkin.search import costs

TILE_ROWS, TILE_QUERIES = 32, 8
PRODUCTS_SHAPE = (TILE_QUERIES + 1, TILE_ROWS)
"""Of a tile's results. The spare line spreads one query's, from many tiles, over the sets of the cache."""
_PANEL_ENDS = {1: [TILE_ROWS], 2: [TILE_ROWS]}
CHUNK = 32
"""Columns that are encoded at a time."""

# LLVM does not list this feature on every system, but knows that these processors have it.
_ARM_DOT = processor_has("dotprod") or PROCESSOR.startswith(("apple-m", "neoverse-"))
_BITS = 512 if processor_has("avx512bw") else 256 if processor_has("avx2") else 128
# Two vectors of sums for each query under way must stay in registers. AVX-512 and Arm have 32, and AVX2 has 16.
_QUERIES_AT_ONCE = 8 if _BITS == 512 or _ARM_DOT else 4
PADDING = max(CHUNK, _BITS // 8)
"""A code is padded to a multiple of this many columns."""
NARROWNESS = 512 / _BITS
"""How many times longer vector work takes here than with AVX-512."""
_I8, _I16 = ir.IntType(8), ir.IntType(16)


def _vector(element: Any) -> Any:
    return ir.VectorType(element, _BITS // element.width)


def _as(builder: Any, element: Any, *values: Any) -> list[Any]:
    return [builder.bitcast(value, _vector(element)) for value in values]


def _add_pairs(builder: Any, values: Any) -> Any:
    count = values.type.count
    orders = (ir.VectorType(I32, count // 2)(list(range(odd, count, 2))) for odd in (0, 1))
    return builder.add(*(builder.shuffle_vector(values, values, order) for order in orders))


def _pair_products(builder: Any, first: Any, second: Any) -> Any:
    """LLVM knows this pattern as pmaddwd, vpdpwssd or smlal."""
    wide = ir.VectorType(I32, first.type.count)
    return _add_pairs(builder, builder.mul(builder.sext(first, wide), builder.sext(second, wide)))


class Packing(NamedTuple):
    """A code's whole numbers run from -largest to largest, and are stored plus `offset`.

    Sums are narrow for a run of words, or for the whole code. No run may be longer than `longest`, so by the
    Cauchy-Schwarz inequality its dot product fits. What a sum does on the way, wrapping around, is harmless.
    """

    largest: float
    offset: int
    longest: float = 46000.0  # below 2**15.5
    run: int = 1 << 30


class Bytes(Packing):
    """int8 by VNNI, which takes one side unsigned, or by Arm's sdot."""

    cell, word = np.int8 if _ARM_DOT else np.uint8, np.int32

    @staticmethod
    def accumulate(builder: Any, sums: Any, rows: Any, query: Any) -> Any:
        if _ARM_DOT:
            return call_llvm(builder, "aarch64.neon.sdot.v4i32.v16i8", sums.type, sums, *_as(builder, _I8, rows, query))
        return call_llvm(builder, f"x86.avx512.vpdpbusd.{_BITS}", sums.type, sums, query, rows)


class NarrowBytes(Packing):
    """int8 by pmaddubsw, in 16-bit sums. It saturates past 32,767, so two products of 180 by 90 are the most."""

    cell, word = np.uint8, np.int32

    @staticmethod
    def accumulate(builder: Any, sums: Any, rows: Any, query: Any) -> Any:
        name = "x86.avx512.pmaddubs.w.512" if _BITS == 512 else "x86.avx2.pmadd.ub.sw"
        products = call_llvm(builder, name, _vector(_I16), *_as(builder, _I8, query, rows))
        return builder.bitcast(builder.add(*_as(builder, _I16, sums), products), sums.type)

    @staticmethod
    def widen(builder: Any, sums: Any) -> Any:
        name = "x86.avx512.pmaddw.d.512" if _BITS == 512 else "x86.avx2.pmadd.wd"
        return call_llvm(builder, name, sums.type, *_as(builder, _I16, sums), _vector(_I16)([1] * (_BITS // 16)))


class Shorts(Packing):
    """int16, on any processor."""

    cell, word = np.int16, np.int32

    @staticmethod
    def accumulate(builder: Any, sums: Any, rows: Any, query: Any) -> Any:
        return builder.add(_pair_products(builder, *_as(builder, _I16, rows, query)), sums)


class Gaps(Packing):
    """For Manhattan distance: not products but the sum of the bytes' absolute differences, by psadbw or uabd."""

    cell, word = np.uint8, np.int64

    @staticmethod
    def accumulate(builder: Any, sums: Any, rows: Any, query: Any) -> Any:
        octets = _as(builder, _I8, rows, query)
        if _BITS > 128:
            name = "x86.avx512.psad.bw.512" if _BITS == 512 else "x86.avx2.psad.bw"
            return builder.add(sums, call_llvm(builder, name, sums.type, *octets))
        gaps = builder.sub(*(call_llvm(builder, f"{end}.v16i8", _vector(_I8), *octets) for end in ("umax", "umin")))
        for wider in (_I16, I32, I64):
            gaps = _add_pairs(builder, builder.zext(gaps, ir.VectorType(wider, gaps.type.count)))
        return builder.add(sums, gaps)


_BYTES: tuple[Packing, ...] = ()
if _ARM_DOT or processor_has("avx512vnni" if _BITS == 512 else "avxvnni"):
    _BYTES = (Bytes(127.0, 0 if _ARM_DOT else 128),)
elif _BITS > 128:
    _BYTES = (NarrowBytes(90.0, 90, 180.8, CHUNK // 4),)
PRODUCTS = (*_BYTES, Shorts(32767.0, 0))
"""The packings that this processor can multiply, fastest and coarsest first."""
GAPS = Gaps(127.0, 128)


def column_cost(packing: Packing) -> float:
    """Nanoseconds for one column of one pair."""
    return costs.CODE_COLUMN[type(packing).__name__] / _BITS


@contextmanager
def _loop(builder: Any, start: Any, stop: Any, step: int = 1) -> Iterator[Any]:
    """Runs at least once. Were it to allow for no turn, LLVM would copy every sum between registers in each."""
    index, body = cgutils.alloca_once(builder, I64), builder.append_basic_block()
    builder.store(start, index)
    builder.branch(body)
    builder.position_at_end(body)
    yield (current := builder.load(index))
    builder.store(following := builder.add(current, I64(step), flags=["nsw"]), index)
    builder.cbranch(builder.icmp_signed("<", following, stop), body, after := builder.append_basic_block())
    builder.position_at_end(after)


class _Operands:
    """The arrays that an instruction was given, by position. Knowing how their shapes end saves multiplying."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any, ends: dict[int, list[int]]) -> None:
        self.context, self.builder, self.types, self.values, self.ends = context, builder, signature.args, values, ends

    def pointer(self, argument: int, count: int, *indices: Any) -> Any:
        place = I64(0)
        for size, index in zip(self.shape(argument), indices, strict=True):
            place = self.builder.add(self.builder.mul(place, size), index)
        return address(self.context, self.builder, self.types[argument], self.values[argument], place, count)

    def load(self, argument: int, count: int, *indices: Any) -> Any:
        return self.builder.load(self.pointer(argument, count, *indices), align=1)

    def shape(self, argument: int) -> list[Any]:
        array = self.context.make_array(self.types[argument])(self.context, self.builder, self.values[argument])
        shape, end = cgutils.unpack_tuple(self.builder, array.shape), self.ends.get(argument, [])
        return [*shape[: len(shape) - len(end)], *map(I64, end)]


@instruction
def compare_panel(
    _: Any, packing: Any, panels: Any, starts: Any, panel: Any, queries: Any, members: Any, out: Any, slot: Any
) -> Any:
    """out[slot, member, row] for the rows of `queries` that the first TILE_QUERIES `members` name.

    `queries` is shaped (query, word).
    `panels` is shaped (panel, word, row), and `starts`, from which each run's sums begin, (panel, run, row).
    """
    kind, lanes = packing.instance_class, _BITS // panels.dtype.bitwidth
    in_runs, result = hasattr(kind, "widen"), ir.VectorType(I32, lanes)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        arrays = _Operands(context, builder, signature, values, _PANEL_ENDS | {6: [*PRODUCTS_SHAPE]})
        words, runs = arrays.shape(1)[1], arrays.shape(2)[1]
        with (
            _loop(builder, I64(0), I64(TILE_ROWS), 2 * lanes) as first_row,
            _loop(builder, I64(0), I64(TILE_QUERIES), _QUERIES_AT_ONCE) as first_query,
        ):
            rows = [builder.add(first_row, I64(vector * lanes)) for vector in range(2)]
            members = [builder.add(first_query, I64(query)) for query in range(_QUERIES_AT_ONCE)]
            asked_rows = [builder.extract_element(arrays.load(5, 1, member), I32(0)) for member in members]
            pairs = [(query, vector) for query in range(_QUERIES_AT_ONCE) for vector in range(2)]
            outs = [arrays.pointer(6, lanes, values[7], members[query], rows[vector]) for query, vector in pairs]
            for pointer in outs if in_runs else ():
                builder.store(result(None), pointer, align=4)
            with _loop(builder, I64(0), runs) if in_runs else nullcontext(I64(0)) as run:
                begin = builder.mul(run, I64(CHUNK // 4))
                end = (
                    call_llvm(builder, "smin.i64", I64, builder.add(begin, I64(CHUNK // 4)), words)
                    if in_runs
                    else words
                )
                initial = [arrays.load(2, lanes, values[3], run, row) for row in rows]
                sums = [cgutils.alloca_once_value(builder, initial[vector]) for _, vector in pairs]
                with _loop(builder, begin, end) as word:
                    stored = [arrays.load(1, lanes, values[3], word, row) for row in rows]
                    for (query, vector), total in zip(pairs, sums, strict=True):
                        if not vector:
                            asked = arrays.load(4, 1, builder.zext(asked_rows[query], I64), word)
                            asked = broadcast(builder, builder.extract_element(asked, I32(0)), lanes)
                        builder.store(kind.accumulate(builder, builder.load(total), stored[vector], asked), total)
                for pointer, total in zip(outs, sums, strict=True):
                    total = builder.load(total)
                    if in_runs:
                        total = builder.add(kind.widen(builder, total), builder.load(pointer, align=4))
                    builder.store(builder.trunc(total, result), pointer, align=4)

    return types.void(packing, panels, starts, types.intp, queries, members, out, types.intp), emit


@instruction
def cancel_offset(_: Any, packing: Any, panels: Any, starts: Any, panel: Any, word: Any, run: Any) -> Any:
    """Make one word of a panel's rows signed, and take from its run's starts what the queries' offset will add."""
    kind, lanes = packing.instance_class, _BITS // 32

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        arrays = _Operands(context, builder, signature, values, _PANEL_ENDS)
        offsets = broadcast(builder, builder.trunc(builder.extract_value(values[0], 1), _I8), _BITS // 8)
        for row in map(I64, range(0, TILE_ROWS if kind in (Bytes, NarrowBytes) else 0, lanes)):
            word_at, start = (arrays.pointer(array, lanes, values[3], values[3 + array], row) for array in (1, 2))
            [stored] = _as(builder, _I8, builder.load(word_at, align=4))
            signed, negated, query = _as(
                builder, I32, builder.sub(stored, offsets), builder.sub(offsets, stored), offsets
            )
            builder.store(signed, word_at, align=4)
            builder.store(kind.accumulate(builder, builder.load(start, align=4), negated, query), start, align=4)

    return types.void(packing, panels, starts, types.intp, types.intp, types.intp), emit


@instruction
def dot(_: Any, packing: Any, cells: Any, row: Any, stored: Any, other: Any) -> Any:
    """The dot product of cells[row] less the offset with stored[other] as it is. Both are shaped (code, column)."""
    kind, count, result = packing.instance_class, _BITS // cells.dtype.bitwidth, _vector(I32)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arrays = _Operands(context, builder, signature, values, {})
        offset = builder.trunc(builder.extract_value(values[0], 1), ir.IntType(cells.dtype.bitwidth))
        total = cgutils.alloca_once_value(builder, result(None))
        with _loop(builder, I64(0), arrays.shape(1)[1], count) as column:
            signed = builder.sub(arrays.load(1, count, values[2], column), broadcast(builder, offset, count))
            words = _as(builder, I32, signed, arrays.load(3, count, values[4], column))
            if kind is not Gaps:
                products = kind.accumulate(builder, result(None), *words)
                products = kind.widen(builder, products) if hasattr(kind, "widen") else products
                builder.store(builder.add(builder.load(total), products), total)
        return call_llvm(builder, f"vector.reduce.add.v{result.count}i32", I32, builder.load(total))

    return types.int32(packing, cells, types.intp, stored, types.intp), emit
