"""Read rows that lie anywhere in a table as lanes, one row to a lane, by transposing squares of it in registers."""

from typing import Any

from llvmlite import ir
from numba.core import types

from nearkin.runtime.lanes import I32, I64, Lanes, address, as_lanes, call_llvm, emit_load_first, instruction

BATCH = 8
"""Rows read side by side, and columns read at a time."""

_AHEAD_BYTES = 1024
_BYTE = ir.IntType(8)
_VALUES = Lanes(types.float64, BATCH)


@instruction
def row_starts(_: Any, row_ids: Any, start: Any, stop: Any, width: Any) -> Any:
    """Where the rows row_ids[start:stop] start in a table `width` wide. Lanes past `stop` repeat the last."""
    starts = types.UniTuple(types.int64, BATCH)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        def row_start(lane: int) -> Any:
            place = call_llvm(
                builder, "smin.i64", I64, builder.add(values[1], I64(lane)), builder.sub(values[2], I64(1))
            )
            pick = builder.extract_element(
                builder.load(address(context, builder, row_ids, values[0], place, 1)), I32(0)
            )
            return builder.mul(builder.zext(pick, I64), values[3])

        return context.make_tuple(builder, starts, list(map(row_start, range(BATCH))))

    return starts(row_ids, types.intp, types.intp, types.intp), emit


@instruction
def gaps_at(_: Any, rows: Any, starts: Any, column: Any, origins: Any, origin: Any) -> Any:
    """For each of the next columns from `column`, those rows' values less origins[origin]'s. Zeros past the last."""
    gaps = types.UniTuple(_VALUES, BATCH)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        width = builder.extract_value(context.make_array(rows)(context, builder, values[0]).shape, 1)
        left = builder.sub(width, values[2])

        def read(table: Any, array: Any, start: Any, whole: bool) -> Any:
            narrow = Lanes(table.dtype, BATCH)
            pointer = address(context, builder, table, array, builder.add(start, values[2]), BATCH if whole else 1)
            # Left alone, the processor fetches ahead late for eight streams, and not at all for masked loads.
            ahead = builder.gep(builder.bitcast(pointer, _BYTE.as_pointer()), [I64(_AHEAD_BYTES)])
            call_llvm(builder, "prefetch.p0", ir.VoidType(), ahead, I32(0), I32(3), I32(1))
            if whole:
                return as_lanes(context, builder, builder.load(pointer, align=4), narrow, _VALUES)
            cells = emit_load_first(context, builder, table, array, builder.add(start, values[2]), left, BATCH)
            return as_lanes(context, builder, cells, narrow, _VALUES)

        branches = []
        with builder.if_else(builder.icmp_signed(">=", left, I64(BATCH))) as cases:
            for case, whole in zip(cases, (True, False), strict=True):
                with case:
                    base = read(origins, values[3], builder.mul(values[4], width), whole)
                    starts = (builder.extract_value(values[1], lane) for lane in range(BATCH))
                    branches.append(
                        ([builder.fsub(read(rows, values[0], at, whole), base) for at in starts], builder.block)
                    )
        square = [builder.phi(context.get_value_type(_VALUES)) for _ in range(BATCH)]
        for lines, block in branches:
            for merged, line in zip(square, lines, strict=True):
                merged.add_incoming(line, block)
        return context.make_tuple(builder, gaps, _transposed(builder, square))

    return gaps(rows, starts, types.intp, origins, types.intp), emit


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
