"""Short vectors for kernels.

`Lanes` is a fixed number of values that LLVM keeps in vector registers, of whatever width the processor has.
Arithmetic and comparisons work lane by lane and round exactly as on scalars. A scalar operand goes to every lane.
Places in an array count its elements as if it were flat.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

I32, I64 = ir.IntType(32), ir.IntType(64)
CACHE_LINE = 64


class Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype}, {count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), lanes.count))


def aligned(shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
    """An empty array that starts on a cache line. A vector that straddles two lines costs two reads."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + CACHE_LINE, np.uint8)
    start = -memory.__array_interface__["data"][0] % CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)


def call_llvm(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}"), arguments)


def broadcast(builder: Any, value: Any, count: int) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, count)(None), value, I32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(I32, count)(None))


def address(context: Any, builder: Any, array_type: Any, array: Any, place: Any, count: int) -> Any:
    """A pointer to `count` elements of a contiguous array. It obeys Numba's switch for bounds checks."""
    array = context.make_array(array_type)(context, builder, array)
    if context.enable_boundscheck:
        for end in (place, builder.add(place, I64(count - 1))):
            cgutils.do_boundscheck(context, builder, end, array.nitems)
    element = context.get_data_type(array_type.dtype)
    return builder.bitcast(builder.gep(array.data, [place]), ir.VectorType(element, count).as_pointer())


def suffix(vector: Any) -> str:
    return f"v{vector.type.count}{vector.type.element.intrinsic_name}"


def as_lanes(context: Any, builder: Any, value: Any, given: Any, wanted: Lanes) -> Any:
    if not isinstance(given, Lanes):
        return broadcast(builder, context.cast(builder, value, given, wanted.dtype), wanted.count)
    if given == wanted:
        return value
    if isinstance(given.dtype, types.Integer):
        convert = builder.sitofp if given.dtype.signed else builder.uitofp
    elif isinstance(wanted.dtype, types.Integer):
        # By way of 32 bits, which holds signed and unsigned narrow integers alike.
        return builder.trunc(builder.fptosi(value, ir.VectorType(I32, wanted.count)), context.get_value_type(wanted))
    else:
        convert = builder.fpext if wanted.dtype == types.float64 else builder.fptrunc
    return convert(value, context.get_value_type(wanted))


def _lane_by_lane(function: Any, emit: Callable[..., Any], arity: int, *, compares: bool = False) -> None:
    """Teach Numba `function` for floating-point lanes. The first operand's type rules."""

    def result(first: Any, second: Any = None, third: Any = None) -> Lanes | None:
        if not isinstance(first, Lanes):
            return None
        return Lanes(types.boolean, first.count) if compares else first

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = zip(values, signature.args, strict=True)
        return emit(builder, *(as_lanes(context, builder, *operand, signature.args[0]) for operand in operands))

    type_callable(function)(lambda _: result)
    lower_builtin(function, Lanes, *[types.Any] * (arity - 1))(lower)


def _llvm(name: str) -> Callable[..., Any]:
    return lambda builder, first, *rest: call_llvm(builder, f"{name}.{suffix(first)}", first.type, first, *rest)


def multiply_add(first: Any, second: Any, addend: Any) -> Any:
    """Fused where the processor can: for bounds only, never for a distance."""


_lane_by_lane(operator.add, ir.IRBuilder.fadd, 2)
_lane_by_lane(operator.sub, ir.IRBuilder.fsub, 2)
_lane_by_lane(operator.mul, ir.IRBuilder.fmul, 2)
_lane_by_lane(operator.truediv, ir.IRBuilder.fdiv, 2)
_lane_by_lane(operator.le, lambda builder, a, b: builder.fcmp_ordered("<=", a, b), 2, compares=True)
_lane_by_lane(operator.lt, lambda builder, a, b: builder.fcmp_ordered("<", a, b), 2, compares=True)
_lane_by_lane(np.maximum, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b), 2)
_lane_by_lane(np.minimum, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b), 2)
_lane_by_lane(np.float_power, _llvm("pow"), 2)
_lane_by_lane(multiply_add, _llvm("fmuladd"), 3)
_lane_by_lane(abs, _llvm("fabs"), 1)
_lane_by_lane(np.sqrt, _llvm("sqrt"), 1)
_lane_by_lane(np.rint, _llvm("rint"), 1)


# What follows are Numba intrinsics: each is given its arguments' types, and returns a signature and an emitter.
instruction: Callable[[Any], Callable[..., Any]] = intrinsic(prefer_literal=True)


@instruction
def splat(_: Any, value: Any, count: Any) -> Any:
    """`value` in each of `count` lanes."""
    lanes = Lanes(types.unliteral(value), count.literal_value)
    return lanes(lanes.dtype, count), lambda context, builder, _, values: broadcast(builder, values[0], lanes.count)


@instruction
def load(_: Any, array: Any, place: Any, count: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(address(context, builder, array, values[0], values[1], count.literal_value), align=4)

    return Lanes(array.dtype, count.literal_value)(array, types.intp, count), emit


def emit_load_first(context: Any, builder: Any, array_type: Any, array: Any, place: Any, left: Any, count: int) -> Any:
    """Read `count` lanes, but only the first `left` of them from memory. The others are zero."""
    vector = context.get_value_type(Lanes(array_type.dtype, count))
    pointer = builder.bitcast(address(context, builder, array_type, array, place, 1), vector.as_pointer())
    limit = broadcast(builder, builder.trunc(left, I32), count)
    wanted = builder.icmp_signed("<", ir.VectorType(I32, count)(list(range(count))), limit)
    return call_llvm(builder, f"masked.load.{suffix(vector(None))}.p0", vector, pointer, I32(1), wanted, vector(None))


@instruction
def load_first(_: Any, array: Any, place: Any, left: Any, count: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return emit_load_first(context, builder, array, values[0], values[1], values[2], count.literal_value)

    return Lanes(array.dtype, count.literal_value)(array, types.intp, types.intp, count), emit


@instruction
def prefetch(_: Any, array: Any, place: Any) -> Any:
    """Start to bring an element into the second-level cache."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        pointer = builder.bitcast(address(context, builder, array, values[0], values[1], 1), ir.IntType(8).as_pointer())
        call_llvm(builder, "prefetch.p0", ir.VoidType(), pointer, I32(0), I32(2), I32(1))

    return types.void(array, types.intp), emit


@instruction
def store(_: Any, array: Any, place: Any, lanes: Any) -> Any:
    """Write lanes, converted to the array's type."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        converted = as_lanes(context, builder, values[2], lanes, Lanes(array.dtype, lanes.count))
        builder.store(converted, address(context, builder, array, values[0], values[1], lanes.count), align=1)

    return types.void(array, types.intp, lanes), emit


@instruction
def lower_atomically(_: Any, array: Any, place: Any, value: Any) -> Any:
    """Keep the lesser of an element and `value`. Both are float32 of at least 0, whose bits compare as they do."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        pointer = builder.bitcast(address(context, builder, array, values[0], values[1], 1), I32.as_pointer())
        builder.atomic_rmw("min", pointer, builder.bitcast(values[2], I32), "monotonic")

    return types.void(array, types.intp, types.float32), emit


@instruction
def convert(_: Any, lanes: Any, dtype: Any) -> Any:
    wanted = Lanes(dtype.instance_type, lanes.count)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return as_lanes(context, builder, values[0], lanes, wanted)

    return wanted(lanes, dtype), emit


@instruction
def where(_: Any, flags: Any, chosen: Any, otherwise: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.select(values[0], values[1], as_lanes(context, builder, values[2], otherwise, chosen))

    return chosen(flags, chosen, otherwise), emit


@instruction
def lane_at(_: Any, lanes: Any, position: Any) -> Any:
    return lanes.dtype(lanes, types.intp), lambda context, builder, _, values: builder.extract_element(*values)


def _reduction(lanes: Lanes, name: str, fastmath_flag: str, *initial: float) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        element = values[0].type.element
        function = f"vector.reduce.{name}.{suffix(values[0])}"
        result = call_llvm(builder, function, element, *map(element, initial), *values)
        result.fastmath.add(fastmath_flag)
        return result

    return lanes.dtype(lanes), emit


@instruction
def least(_: Any, lanes: Any) -> Any:
    """The smallest value. No lane may be NaN."""
    return _reduction(lanes, "fmin", "nnan")


@instruction
def add_up(_: Any, lanes: Any) -> Any:
    """The sum, in any order: for bounds only, never for a distance."""
    return _reduction(lanes, "fadd", "reassoc", -0.0)


@instruction
def bits(_: Any, flags: Any) -> Any:
    """The lanes of a comparison as the bits of an integer."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(values[0], ir.IntType(flags.count)), I64)

    return types.int64(flags), emit


@instruction
def has_any(_: Any, lanes: Any, mask: Any) -> Any:
    """Which lanes of int32 have one of the mask's bits."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        common = builder.and_(values[0], broadcast(builder, builder.trunc(values[1], I32), lanes.count))
        return builder.icmp_signed("!=", common, common.type(None))

    return Lanes(types.boolean, lanes.count)(lanes, types.intp), emit


@instruction
def first_lane(_: Any, mask: Any) -> Any:
    """The position of the lowest bit that is set."""
    return mask(mask), lambda context, builder, _, values: builder.cttz(values[0], cgutils.true_bit)


@instruction
def count_bits(_: Any, mask: Any) -> Any:
    return mask(mask), lambda context, builder, _, values: builder.ctpop(values[0])
