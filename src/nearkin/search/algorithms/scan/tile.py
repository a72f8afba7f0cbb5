"""The scan's inner loop: a few queries' codes against a panel of rows' codes, with the sums in registers.

A word packs several columns. A panel holds word 0 of each of its rows, then word 1 of each, and so on. Each word of a
query is sent to every lane, and meets that word of every row. A packing says how two words meet on this processor.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types

from nearkin.runtime.jit import processor_has
from nearkin.runtime.lanes import I32, I64, address, broadcast, call_llvm, instruction
from nearkin.search import costs

TILE_ROWS, TILE_QUERIES = 32, 8
PRODUCTS_SHAPE = (TILE_QUERIES + 1, TILE_ROWS)
"""Of a tile's results. The spare line spreads one query's, from many tiles, over the sets of the cache."""
_PANEL_ENDS = {1: [TILE_ROWS], 2: [TILE_ROWS]}
CHUNK = 32
"""Columns that are encoded at a time."""
NIBBLE_BITS = 4
NIBBLE_QUERIES = 4
"""A tile of nibbles has fewer queries, since a cluster often has few visitors."""
# A sum of 16 bits takes this many words of nibbles, which are 64 columns. It meets half of those, so by the
# Cauchy-Schwarz inequality it stays under 15 sqrt(32) times the length of two of a query's runs: 21,700.
_NIBBLE_RUN = 8

_ARM_DOT = processor_has("dotprod")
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


def pair_cost(packing: Packing, columns: int) -> float:
    """Nanoseconds to compare two codes in a tile, and to test the result."""
    return costs.SCAN_PAIR * NARROWNESS + columns * column_cost(packing)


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

    def scalar(self, argument: int, *indices: Any) -> Any:
        return self.builder.extract_element(self.load(argument, 1, *indices), I32(0))

    def shape(self, argument: int) -> list[Any]:
        array = self.context.make_array(self.types[argument])(self.context, self.builder, self.values[argument])
        shape, end = cgutils.unpack_tuple(self.builder, array.shape), self.ends.get(argument, [])
        return [*shape[: len(shape) - len(end)], *map(I64, end)]


def nibbles_per_cell(packing: Packing) -> int:
    """How many columns share a cell in a panel of nibbles."""
    return _nibbles_per_cell(type(packing))


def _nibbles_per_cell(kind: Any) -> int:
    return 8 * np.dtype(kind.cell).itemsize // NIBBLE_BITS


def _comparison(count: int, *, of_nibbles: bool) -> Callable[..., Any]:
    """An instruction that writes out[slot, member, row] for the rows of `queries` that the first `count` members name.

    `queries` is shaped (query, word), and `panels` (panel, word, row). Sums begin from `starts`, which is shaped
    (panel, run, row). Panels `of_nibbles` hold several words of a code in each of theirs, four bits to a cell. Those
    cells are unsigned, so the queries' must be signed, and `starts` is not read.
    """

    @instruction
    def compare(
        _: Any, packing: Any, panels: Any, starts: Any, panel: Any, queries: Any, members: Any, out: Any, slot: Any
    ) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
            arrays = _Operands(context, builder, signature, values, _PANEL_ENDS | {6: [*PRODUCTS_SHAPE]})
            _Tile(arrays, packing.instance_class, count, of_nibbles).emit()

        return types.void(packing, panels, starts, types.intp, queries, members, out, types.intp), emit

    return compare


class _Tile:
    """The body of a `_comparison`. It takes as many queries and vectors of rows at once as the registers hold sums."""

    PANELS, STARTS, PANEL, QUERIES, MEMBERS, OUT, SLOT = range(1, 8)

    def __init__(self, arrays: _Operands, kind: Any, count: int, of_nibbles: bool) -> None:
        self.arrays, self.builder, self.kind, self.count = arrays, arrays.builder, kind, count
        self.of_nibbles, self.parts = of_nibbles, _nibbles_per_cell(kind) if of_nibbles else 1
        self.lanes = _BITS // arrays.types[self.PANELS].dtype.bitwidth
        self.queries_at_once = min(count, _QUERIES_AT_ONCE)
        self.vectors_at_once = 2 if count > 1 else min(4, TILE_ROWS // self.lanes)
        self.in_runs = hasattr(kind, "widen")

    def emit(self) -> None:
        builder = self.builder
        with (
            _loop(builder, I64(0), I64(TILE_ROWS), self.vectors_at_once * self.lanes) as first_row,
            _loop(builder, I64(0), I64(self.count), self.queries_at_once) as first_member,
        ):
            rows = [builder.add(first_row, I64(vector * self.lanes)) for vector in range(self.vectors_at_once)]
            members = [builder.add(first_member, I64(member)) for member in range(self.queries_at_once)]
            self._emit_runs(members, rows)

    def _emit_runs(self, members: list[Any], rows: list[Any]) -> None:
        arrays, builder, result = self.arrays, self.builder, ir.VectorType(I32, self.lanes)
        slot, words = arrays.values[self.SLOT], arrays.shape(self.PANELS)[1]
        queries = [builder.zext(arrays.scalar(self.MEMBERS, member), I64) for member in members]
        outs = [arrays.pointer(self.OUT, self.lanes, slot, member, row) for member in members for row in rows]
        if not self.in_runs:
            for out, total in zip(outs, self._sums(queries, rows, I64(0), I64(0), words), strict=True):
                builder.store(builder.trunc(total, result), out, align=4)
            return
        for out in outs:
            builder.store(result(None), out, align=4)
        length = _NIBBLE_RUN if self.of_nibbles else CHUNK // 4
        with _loop(builder, I64(0), words, length) as begin:
            end = call_llvm(builder, "smin.i64", I64, builder.add(begin, I64(length)), words)
            sums = self._sums(queries, rows, builder.udiv(begin, I64(length)), begin, end)
            for out, total in zip(outs, sums, strict=True):
                builder.store(builder.add(self.kind.widen(builder, total), builder.load(out, align=4)), out, align=4)

    def _sums(self, queries: list[Any], rows: list[Any], run: Any, begin: Any, end: Any) -> list[Any]:
        """Over one run of words, for each query and then each vector of rows."""
        arrays, builder, panel = self.arrays, self.builder, self.arrays.values[self.PANEL]
        zeros = ir.VectorType(ir.IntType(_BITS // self.lanes), self.lanes)(None)
        initial = [zeros if self.of_nibbles else arrays.load(self.STARTS, self.lanes, panel, run, row) for row in rows]
        sums = [[cgutils.alloca_once_value(builder, start) for start in initial] for _ in queries]
        with _loop(builder, begin, end) as word:
            stored = [arrays.load(self.PANELS, self.lanes, panel, word, row) for row in rows]
            for part in range(self.parts):
                cells = [self._part_of(vector, part) for vector in stored]
                query_word = builder.add(builder.mul(word, I64(self.parts)), I64(part))
                for query, own_sums in zip(queries, sums, strict=True):
                    asked = broadcast(builder, arrays.scalar(self.QUERIES, query, query_word), self.lanes)
                    for vector, total in zip(cells, own_sums, strict=True):
                        signed, unsigned = (asked, vector) if self.of_nibbles else (vector, asked)
                        builder.store(self.kind.accumulate(builder, builder.load(total), signed, unsigned), total)
        return [builder.load(total) for own_sums in sums for total in own_sums]

    def _part_of(self, words: Any, part: int) -> Any:
        if self.parts == 1:
            return words
        mask = sum(0xF << shift for shift in range(0, 32, self.parts * NIBBLE_BITS))
        return self.builder.and_(self.builder.lshr(words, words.type(part * NIBBLE_BITS)), words.type(mask))


compare_panel = _comparison(TILE_QUERIES, of_nibbles=False)
compare_panel_with_one = _comparison(1, of_nibbles=False)
compare_nibbles = _comparison(NIBBLE_QUERIES, of_nibbles=True)
compare_nibbles_with_one = _comparison(1, of_nibbles=True)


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
