"""The scan's inner loop: the integer dot products of a strip of queries with a strip of rows, all in registers.

A 32-bit word packs four columns as bytes, or two as 16-bit integers. A strip holds word 0 of each of its rows, then
word 1 of each, and so on. Each word of a query is sent to every lane, and multiplied with that word of every row.
"""

from typing import Any, NamedTuple

from llvmlite import ir
from numba.core import cgutils, types

from nearkin.runtime.jit import PROCESSOR, processor_has
from nearkin.runtime.lanes import I32, I64, address, broadcast, call_llvm, instruction

# LLVM does not list this feature on every system, but knows that these processors have it.
_ARM_DOT = processor_has("dotprod") or PROCESSOR.startswith(("apple-m", "neoverse-"))

# The sums must stay in registers: AVX-512 has 32 of 16 lanes, Arm 32 of 4, and AVX2 16 of 8.
_LANES, _VECTORS = (16, 2) if processor_has("avx512bw") else (4, 2) if _ARM_DOT else (8, 1)
TILE_ROWS, TILE_QUERIES = _LANES * _VECTORS, 8
_WORDS = ir.VectorType(I32, _LANES)


class Bytes(NamedTuple):
    """Four columns a word. The x86 instruction takes rows unsigned, so there they are stored with an offset."""

    per_word: int = 4
    largest: float = 127.0
    row_offset: float = 0.0 if _ARM_DOT else 128.0

    @staticmethod
    def multiply_add(builder: Any, sums: Any, rows: Any, query: Any) -> Any:
        if _ARM_DOT:
            octets = (builder.bitcast(words, ir.VectorType(ir.IntType(8), 16)) for words in (rows, query))
            return call_llvm(builder, "aarch64.neon.sdot.v4i32.v16i8", _WORDS, sums, *octets)
        return call_llvm(builder, f"x86.avx512.vpdpbusd.{32 * _LANES}", _WORDS, sums, rows, query)


class Shorts(NamedTuple):
    """Two columns a word, on any processor: LLVM knows this pattern as pmaddwd, vpdpwssd or smlal."""

    per_word: int = 2
    largest: float = 32767.0
    row_offset: float = 0.0

    @staticmethod
    def multiply_add(builder: Any, sums: Any, rows: Any, query: Any) -> Any:
        narrow, wide = ir.VectorType(ir.IntType(16), 2 * _LANES), ir.VectorType(I32, 2 * _LANES)
        products = builder.mul(*(builder.sext(builder.bitcast(words, narrow), wide) for words in (rows, query)))
        halves = (builder.shuffle_vector(products, products, _WORDS(list(range(odd, 2 * _LANES, 2)))) for odd in (0, 1))
        return builder.add(builder.add(*halves), sums)


Packing = Bytes | Shorts
_MULTIPLIES_BYTES = _ARM_DOT or processor_has("avx512vnni" if _LANES == 16 else "avxvnni")
PACKINGS: tuple[Packing, ...] = (Bytes(), Shorts()) if _MULTIPLIES_BYTES else (Shorts(),)
"""What this processor can multiply, fastest and coarsest first."""


@instruction
def multiply_strips(
    _: Any, packing: Any, rows: Any, row_strip: Any, queries: Any, query_strip: Any, starts: Any, out: Any
) -> Any:
    """out[query, row] = starts[query] + the dot product. `rows` and `queries` are shaped (strip, word, lane)."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def pointer(argument: int, base: Any, offset: int, count: int) -> Any:
            place = builder.add(base, I64(offset))
            return address(context, builder, signature.args[argument], values[argument], place, count)

        def everywhere(argument: int, base: Any, offset: int) -> Any:
            word = builder.extract_element(builder.load(pointer(argument, base, offset, 1), align=4), I32(0))
            return broadcast(builder, word, _LANES)

        words = builder.extract_value(context.make_array(rows)(context, builder, values[1]).shape, 1)
        first_query = builder.mul(values[4], I64(TILE_QUERIES))
        sums = {
            (query, vector): cgutils.alloca_once_value(builder, everywhere(5, first_query, query))
            for query in range(TILE_QUERIES)
            for vector in range(_VECTORS)
        }
        with cgutils.for_range(builder, words) as loop:
            row_base, query_base = (
                builder.mul(builder.add(builder.mul(strip, words), loop.index), I64(lanes))
                for strip, lanes in ((values[2], TILE_ROWS), (values[4], TILE_QUERIES))
            )
            row_words = [
                builder.load(pointer(1, row_base, vector * _LANES, _LANES), align=4) for vector in range(_VECTORS)
            ]
            for (query, vector), total in sums.items():
                operands = builder.load(total), row_words[vector], everywhere(3, query_base, query)
                builder.store(packing.instance_class.multiply_add(builder, *operands), total)
        for (query, vector), total in sums.items():
            builder.store(builder.load(total), pointer(6, I64(0), query * TILE_ROWS + vector * _LANES, _LANES), align=4)

    return types.void(packing, rows, types.intp, queries, types.intp, starts, out), emit
