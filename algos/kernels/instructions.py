"""Two things that Numba's loops cannot say: keep a tile of sums in registers, and fetch ahead."""

from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

# A tile fills about half of the vector registers. Its shape changes no result.
TILE_ROWS, TILE_COLUMNS = (8, 32) if binding.get_host_cpu_features().get("avx512f") else (4, 16)

_LANES = ir.VectorType(ir.FloatType(), TILE_COLUMNS)
_BYTES = ir.IntType(8).as_pointer()


class _Matrix:
    """The addresses in a two-dimensional array."""

    def __init__(self, context: Any, builder: Any, kind: Any, value: Any) -> None:
        array = context.make_array(kind)(context, builder, value)
        self.builder, self.data = builder, builder.bitcast(array.data, _BYTES)
        self.shape = cgutils.unpack_tuple(builder, array.shape)
        self.strides = cgutils.unpack_tuple(builder, array.strides)

    def at(self, row: Any, column: Any, holding: ir.Type) -> Any:
        builder, address = self.builder, self.data
        for index, stride in zip((row, column), self.strides, strict=True):
            address = builder.gep(address, [builder.mul(index, stride)])
        return builder.bitcast(address, holding.as_pointer())


@intrinsic
def add_tile(_: Any, left: Any, rows: Any, right: Any, out: Any, top: Any, side: Any) -> Any:
    """Add left[rows[i]] @ right to out[i], for one tile whose corner is out[top, side].

    A tile that hangs over the last of `rows` repeats that row.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        left, right, out = (
            _Matrix(context, builder, signature.args[at], values[at]) for at in (0, 2, 3)
        )
        rows, (top, side) = (
            context.make_array(signature.args[1])(context, builder, values[1]),
            values[4:],
        )
        last, sources, targets, sums = builder.sub(rows.nitems, top.type(1)), [], [], []
        for offset in range(TILE_ROWS):
            row = builder.add(top, top.type(offset))
            row = builder.select(builder.icmp_signed("<", row, last), row, last)
            sources.append(builder.sext(builder.load(builder.gep(rows.data, [row])), top.type))
            targets.append(out.at(row, side, _LANES))
            sums.append(cgutils.alloca_once_value(builder, builder.load(targets[-1], align=4)))
        multiply_add = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(_LANES, [_LANES] * 3),
            f"llvm.fmuladd.v{TILE_COLUMNS}f32",
        )
        first_lane = ir.VectorType(ir.IntType(32), TILE_COLUMNS)(None)
        with cgutils.for_range(builder, right.shape[0]) as step:
            lanes = builder.load(right.at(step.index, side, _LANES), align=4)
            for source, total in zip(sources, sums, strict=True):
                factor = builder.load(left.at(source, step.index, ir.FloatType()))
                factor = builder.insert_element(_LANES(None), factor, cgutils.int32_t(0))
                factor = builder.shuffle_vector(factor, factor, first_lane)
                builder.store(
                    builder.call(multiply_add, [factor, lanes, builder.load(total)]), total
                )
        for target, total in zip(targets, sums, strict=True):
            builder.store(builder.load(total), target, align=4)

    return types.void(left, rows, right, out, types.intp, types.intp), generate


@intrinsic
def prefetch(_: Any, array: Any, position: Any) -> Any:
    """Start loading a contiguous array's memory at a flat position, which need not exist."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, values[0]).data
        kind = ir.FunctionType(ir.VoidType(), [_BYTES, *[cgutils.int32_t] * 3])
        for_reading_data = [cgutils.int32_t(flag) for flag in (0, 3, 1)]
        builder.call(
            cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"),
            [builder.bitcast(builder.gep(data, [values[1]]), _BYTES), *for_reading_data],
        )

    return types.void(array, types.intp), generate
