"""Read rows that lie anywhere in a table as lanes, one row to a lane, by transposing squares of it in registers."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from nearkin.runtime.lanes import (
    CACHE_LINE,
    I32,
    I64,
    Lanes,
    address,
    as_lanes,
    broadcast,
    call_llvm,
    emit_load_first,
    instruction,
)

BATCH = 8
"""Rows read side by side, and columns read at a time."""

_AHEAD_BYTES = 1024
_BYTE = ir.IntType(8)


@instruction
def batch_of(_: Any, row_ids: Any, start: Any, stop: Any) -> Any:
    """row_ids[start:stop], filled up to BATCH by repeating the last."""
    batch = types.UniTuple(types.int64, BATCH)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        def row(lane: int) -> Any:
            last = builder.sub(values[2], I64(1))
            place = call_llvm(builder, "smin.i64", I64, builder.add(values[1], I64(lane)), last)
            pick = builder.load(address(context, builder, row_ids, values[0], place, 1))
            return builder.zext(builder.extract_element(pick, I32(0)), I64)

        return context.make_tuple(builder, batch, list(map(row, range(BATCH))))

    return batch(row_ids, types.intp, types.intp), emit


class _Table:
    """An instruction's argument that is an array of floats or `CompactRows`, to be read as float64."""

    def __init__(self, context: Any, builder: Any, kind: Any, value: Any, *, fetches_ahead: bool = True) -> None:
        self.fetches_ahead = fetches_ahead
        self.context, self.builder, self.cells, self.divisors = context, builder, (kind, value), None
        if isinstance(kind, types.NamedTuple):
            self.cells, self.divisors = ((kind[field], builder.extract_value(value, field)) for field in range(2))
        self.width = builder.extract_value(self._array(*self.cells).shape, 1)

    def read(self, row: Any, column: Any, count: int, whole: bool) -> Any:
        """`count` cells from `column` on. If they are not `whole`, those past the row's end are zero."""
        context, builder = self.context, self.builder
        place, left = builder.add(builder.mul(row, self.width), column), builder.sub(self.width, column)
        pointer = address(context, builder, *self.cells, place, count if whole else 1)
        # Left alone, the processor fetches ahead late for eight streams, and not at all for masked loads.
        if self.fetches_ahead:
            _prefetch(builder, pointer, _AHEAD_BYTES)
        if whole:
            return self._divided(self._widened(builder.load(pointer, align=1)), row)
        return self._divided(self._widened(emit_load_first(context, builder, *self.cells, place, left, count)), row)

    def read_each(self, rows: list[Any], column: Any, count: int) -> list[Any]:
        """Likewise from several rows, with one test of whether the cells are whole."""
        builder = self.builder
        lines = [cgutils.alloca_once(builder, ir.VectorType(ir.DoubleType(), count)) for _ in rows]
        with builder.if_else(builder.icmp_signed(">=", builder.sub(self.width, column), I64(count))) as cases:
            for case, whole in zip(cases, (True, False), strict=True):
                with case:
                    for row, line in zip(rows, lines, strict=True):
                        builder.store(self.read(row, column, count, whole), line)
        return [builder.load(line) for line in lines]

    def _widened(self, cells: Any) -> Any:
        builder, dtype, count = self.builder, self.cells[0].dtype, cells.type.count
        if dtype != types.uint16:
            return as_lanes(self.context, builder, cells, Lanes(dtype, count), Lanes(types.float64, count))
        # The bits of a float16 go to their places in a float64, and a product makes up for the exponents' biases.
        words, floats = ir.VectorType(I64, count), ir.VectorType(ir.DoubleType(), count)
        moved = builder.and_(builder.shl(builder.sext(cells, words), words(42)), words(-(1 << 63) | 0x7FFF << 42))
        return builder.fmul(builder.bitcast(moved, floats), floats(2.0 ** (1023 - 15)))

    def _divided(self, line: Any, row: Any) -> Any:
        if self.divisors is None:
            return line
        builder, result = self.builder, cgutils.alloca_once_value(self.builder, line)
        with builder.if_then(cgutils.is_not_null(builder, self._array(*self.divisors).nitems)):
            pair = builder.load(address(self.context, builder, *self.divisors, builder.mul(row, I64(2)), 2), align=8)
            for which in map(I32, range(2)):
                line = builder.fdiv(line, broadcast(builder, builder.extract_element(pair, which), line.type.count))
            builder.store(line, result)
        return builder.load(result)

    def _array(self, kind: Any, value: Any) -> Any:
        return self.context.make_array(kind)(self.context, self.builder, value)


@instruction
def cells_at(_: Any, rows: Any, row: Any, column: Any, count: Any) -> Any:
    """`count` of one row's cells from `column` on, as float64. Zeros past the last."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return _Table(context, builder, rows, values[0]).read_each([values[1]], values[2], count.literal_value)[0]

    return Lanes(types.float64, count.literal_value)(rows, types.intp, types.intp, count), emit


@instruction
def prefetch_row(_: Any, rows: Any, row: Any) -> Any:
    """Start to bring a whole row into the cache."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        table = _Table(context, builder, rows, values[0])
        first, per_line = builder.mul(values[1], table.width), 8 * CACHE_LINE // table.cells[0].dtype.bitwidth
        with cgutils.for_range_slice(builder, I64(0), table.width, I64(per_line)) as (column, _):
            _prefetch(builder, address(context, builder, *table.cells, builder.add(first, column), 1), 0)
        last = builder.sub(builder.add(first, table.width), I64(1))  # a row need not begin where a line does
        _prefetch(builder, address(context, builder, *table.cells, last, 1), 0)

    return types.void(rows, types.intp), emit


@instruction
def gaps_at(_: Any, rows: Any, batch: Any, column: Any, origins: Any, origin: Any, in_order: Any) -> Any:
    """For each of the next columns from `column`, a batch's values less origins[origin]'s. Zeros past the last.

    If the caller takes the rows `in_order`, which is a constant, the memory that follows each is fetched ahead.
    """
    gaps = types.UniTuple(Lanes(types.float64, BATCH), BATCH)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        [base] = _Table(context, builder, origins, values[3]).read_each([values[4]], values[2], BATCH)
        table = _Table(context, builder, rows, values[0], fetches_ahead=in_order.literal_value)
        picks = cgutils.unpack_tuple(builder, values[1])
        square = [builder.fsub(line, base) for line in table.read_each(picks, values[2], BATCH)]
        return context.make_tuple(builder, gaps, _transposed(builder, square))

    return gaps(rows, batch, types.intp, origins, types.intp, in_order), emit


def _prefetch(builder: Any, pointer: Any, ahead: int) -> None:
    byte = builder.gep(builder.bitcast(pointer, _BYTE.as_pointer()), [I64(ahead)])
    call_llvm(builder, "prefetch.p0", ir.VoidType(), byte, I32(0), I32(3), I32(1))


def _transposed(builder: Any, square: list[Any]) -> list[Any]:
    """Swap the off-diagonal quarters of every 2 x 2 block, then of every 4 x 4, then of the whole."""
    for step in (1, 2, 4):
        low = [lane + (BATCH - step if lane & step else 0) for lane in range(BATCH)]
        orders = [ir.VectorType(I32, BATCH)([lane + shift for lane in low]) for shift in (0, step)]
        square = [
            builder.shuffle_vector(square[line & ~step], square[line | step], orders[bool(line & step)])
            for line in range(BATCH)
        ]
    return square
