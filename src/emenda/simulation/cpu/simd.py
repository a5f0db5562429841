"""Two kinds of value for compiled loops: vectors of float32 lanes, and points in space.

A vector is as wide as the processor's registers. A point has an `x`, a `y` and a `z`, which are float64 numbers or
vectors. Both take + - * /, with each other and with numbers. They are written in LLVM's portable operations, so one
source serves AVX-512, AVX2 and ARM. Arrays must be contiguous, and are indexed as if flat, with no check of bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen
from numba.extending import (
    intrinsic,
    lower_builtin,
    make_attribute_wrapper,
    models,
    register_jitable,
    register_model,
    type_callable,
)


def _register_width() -> int:
    features = numba.config.CPU_FEATURES
    if features is None:
        features = codegen.get_host_cpu_features()
    if "+avx512f" in features:
        return 16
    return 8 if "+avx" in features else 4


WIDTH = _register_width()
ROW_LENGTH = 16
"""The float32 numbers in a row of a table that `gather` reads: one line of the cache."""

# The compiler may reorder arithmetic, but must keep NaN and infinity, by which a blow-up is noticed.
_FAST = ("contract", "reassoc", "nsz", "arcp")
_OPTIONS = {"fastmath": set(_FAST), "error_model": "numpy", "_nrt": False}
kernel = numba.njit(cache=True, nogil=True, no_cfunc_wrapper=True, **_OPTIONS)
"""Compiles a loop that Python calls. It cannot allocate arrays, which spares it the counting of references."""
inlined = register_jitable(forceinline=True, **_OPTIONS)
"""Marks a part of a kernel. It is copied into its caller, where constant arguments cost nothing."""

_INDEX = ir.IntType(32)


class _Vector(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"vector{width}")


class _Point(types.Type):
    def __init__(self, component: Any) -> None:
        self.component = component
        super().__init__(f"point({component})")


register_model(_Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, _floats(kind.width)))
register_model(_Point)(lambda manager, kind: models.StructModel(manager, kind, [(a, kind.component) for a in "xyz"]))
for _axis in "xyz":
    make_attribute_wrapper(_Point, _axis, _axis)

_NATIVE, _PLAIN_POINT = _Vector(WIDTH), _Point(types.float64)


def _floats(width: int) -> Any:
    return ir.VectorType(ir.FloatType(), width)


def _common(*kinds: Any) -> Any:
    """The type in which values of these types meet."""
    components = [getattr(kind, "component", kind) for kind in kinds]
    component = next((each for each in components if isinstance(each, _Vector)), types.float64)
    return _Point(component) if any(isinstance(kind, _Point) for kind in kinds) else component


def _converted(context: Any, builder: Any, value: Any, kind: Any, wanted: Any) -> Any:
    if kind == wanted or not isinstance(wanted, _Vector):
        return context.cast(builder, value, kind, wanted)
    first = builder.insert_element(
        _floats(wanted.width)(None), context.cast(builder, value, kind, types.float32), _INDEX(0)
    )
    return _shuffled(builder, first, first, [0] * wanted.width)


def _shuffled(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_INDEX, len(lanes))(lanes))


def _components(context: Any, builder: Any, value: Any, kind: Any, wanted: Any) -> list[Any]:
    """The x, y and z of a point, or any other value three times."""
    if not isinstance(kind, _Point):
        return [_converted(context, builder, value, kind, wanted)] * 3
    parts = cgutils.unpack_tuple(builder, value, 3)
    return [_converted(context, builder, part, kind.component, wanted) for part in parts]


def _elementwise(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Code that applies `emit(builder, *arguments)` to arguments of one type, once for each axis of a point."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        common, given = _common(*signature.args), list(zip(arguments, signature.args, strict=True))
        if not isinstance(common, _Point):
            return emit(builder, *(_converted(context, builder, *each, common) for each in given))
        axes = zip(*(_components(context, builder, *each, common.component) for each in given), strict=True)
        return cgutils.pack_struct(builder, [emit(builder, *axis) for axis in axes])

    return generate


def _define(symbol: Callable[..., Any], instruction: str) -> None:
    @type_callable(symbol)
    def result_type(_: Any) -> Any:
        return lambda a, b: (
            _common(a, b) if isinstance(a, _Vector | _Point) or isinstance(b, _Vector | _Point) else None
        )

    generate = _elementwise(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=("contract",)))
    for ours in (_Vector, _Point):
        lower_builtin(symbol, types.Number, ours)(generate)
        for other in (types.Number, _Vector, _Point):
            lower_builtin(symbol, ours, other)(generate)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), _instruction)
    _define(getattr(operator, f"i{_name}"), _instruction)


def _call(builder: Any, name: str, result: Any, *arguments: Any, fastmath: tuple = ("fast",)) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments, fastmath=fastmath)


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any, pointee: Any = None) -> Any:
    address = builder.gep(context.make_array(kind)(context, builder, array).data, [index])
    return address if pointee is None else builder.bitcast(address, pointee.as_pointer())


# Points


@intrinsic
def point(_: Any, x: Any, y: Any, z: Any) -> Any:
    """The point with these components."""
    component = _common(x, y, z)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        given = zip(arguments, signature.args, strict=True)
        return cgutils.pack_struct(builder, [_converted(context, builder, *each, component) for each in given])

    return _Point(component)(x, y, z), generate


def _axes_of(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    first = _address(context, builder, signature.args[0], arguments[0], builder.mul(arguments[1], arguments[1].type(3)))
    return [builder.gep(first, [_INDEX(axis)]) for axis in range(3)]


@intrinsic
def point_at(_: Any, array: Any, atom: Any) -> Any:
    """`array[atom]`, of an (atoms, 3) float64 array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        axes = _axes_of(context, builder, signature, arguments)
        return cgutils.pack_struct(builder, [builder.load(axis) for axis in axes])

    return _PLAIN_POINT(array, types.intp), generate


@intrinsic
def add_at(_: Any, array: Any, atom: Any, value: Any) -> Any:
    """`array[atom] += value`, of an (atoms, 3) float64 array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        for axis, address in enumerate(_axes_of(context, builder, signature, arguments)):
            added = builder.extract_value(arguments[2], axis)
            builder.store(builder.fadd(builder.load(address), added, flags=("contract",)), address)

    return types.void(array, types.intp, _PLAIN_POINT), generate


@inlined
def dot(a: Any, b: Any) -> Any:
    return a.x * b.x + a.y * b.y + a.z * b.z


@inlined
def cross(a: Any, b: Any) -> Any:
    return point(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x)


# Vectors


@intrinsic
def broadcast(_: Any, number: Any) -> Any:
    """The vector with `number` in every lane."""
    return _NATIVE(number), lambda context, builder, _, given: _converted(context, builder, given[0], number, _NATIVE)


def _loader(width: int) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(
            _address(context, builder, signature.args[0], arguments[0], arguments[1], _floats(width)), align=4
        )

    def load(_: Any, array: Any, start: Any) -> Any:
        """The vector that begins at `start` in a float32 array."""
        return _Vector(width)(array, types.intp), generate

    return intrinsic(load)


load, load_eight = _loader(WIDTH), _loader(8)


@intrinsic
def store(_: Any, array: Any, start: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(
            arguments[2], _address(context, builder, array, arguments[0], arguments[1], arguments[2].type), align=4
        )

    return types.void(array, types.intp, vector), generate


@intrinsic
def lane(_: Any, vector: Any, index: Any) -> Any:
    return types.float32(vector, types.int32), lambda _, builder, __, arguments: builder.extract_element(*arguments)


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes."""
    name, number = f"llvm.vector.reduce.fadd.v{vector.width}f32", ir.FloatType()
    return types.float32(vector), _elementwise(lambda builder, x: _call(builder, name, number, number(0), x))


def _sqrt(builder: Any, x: Any) -> Any:
    return _call(builder, f"llvm.sqrt.v{x.type.count}f32", x.type, x, fastmath=())


@intrinsic
def sqrt(_: Any, vector: Any) -> Any:
    return vector(vector), _elementwise(_sqrt)


def _inverse_sqrt(builder: Any, x: Any) -> Any:
    root = _call(builder, f"llvm.sqrt.v{x.type.count}f32", x.type, x)
    return builder.fdiv(x.type([1.0] * x.type.count), root, flags=("fast",))


@intrinsic
def inverse_sqrt(_: Any, vector: Any) -> Any:
    """To float32's precision. Where the processor can estimate it, LLVM refines that in place of dividing."""
    return vector(vector), _elementwise(_inverse_sqrt)


@intrinsic
def rough_inverse_sqrt(_: Any, vector: Any) -> Any:
    """To 14 bits or better. Only AVX-512's estimate is that good without refining."""

    def estimate(builder: Any, x: Any) -> Any:
        return _call(builder, "llvm.x86.avx512.rsqrt14.ps.512", x.type, x, x, ir.IntType(WIDTH)(-1))

    return vector(vector), _elementwise(estimate if WIDTH == 16 else _inverse_sqrt)


@intrinsic
def where_less(_: Any, a: Any, b: Any, value: Any) -> Any:
    """`value` in the lanes where a < b, and zero in the others, whatever `value` holds there."""
    emit = _elementwise(lambda builder, x, y, z: builder.select(builder.fcmp_ordered("<", x, y), z, z.type(None)))
    return _common(a, b, value)(a, b, value), emit


@intrinsic
def where_bit(_: Any, masks: Any, start: Any, bit: Any, value: Any) -> Any:
    """`value` in each lane k for which the int32 `masks[start + k]` has this bit set, and zero in the others."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        integers = ir.VectorType(_INDEX, WIDTH)
        loaded = builder.load(_address(context, builder, masks, arguments[0], arguments[1], integers), align=4)
        wanted = builder.insert_element(integers(None), builder.shl(_INDEX(1), arguments[2]), _INDEX(0))
        found = builder.and_(loaded, _shuffled(builder, wanted, wanted, [0] * WIDTH))
        return builder.select(builder.icmp_signed("!=", found, integers(None)), arguments[3], _floats(WIDTH)(None))

    return _NATIVE(masks, types.intp, types.int32, _NATIVE), generate


@intrinsic
def bits_less(_: Any, a: Any, b: Any) -> Any:
    """An integer whose bit k tells whether a < b in lane k."""

    def emit(builder: Any, x: Any, y: Any) -> Any:
        return builder.zext(builder.bitcast(builder.fcmp_ordered("<", x, y), ir.IntType(WIDTH)), ir.IntType(64))

    return types.int64(a, b), _elementwise(emit)


@intrinsic
def append_lanes(_: Any, indices: Any, count: Any, bits: Any, first: Any) -> Any:
    """Append `first + k`, for each set bit k, to the `count` int32 `indices`, and give their new count.

    It may overwrite the `WIDTH` places after `count`.
    """
    width = min(WIDTH, 8)
    integers = ir.VectorType(_INDEX, width)
    set_bits = [([k for k in range(width) if byte >> k & 1] + [0] * width)[:width] for byte in range(2**width)]

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, count, bits, first = arguments
        table = cgutils.global_constant(builder, "set_bits", ir.ArrayType(integers, len(set_bits))(set_bits))
        for offset in range(0, WIDTH, width):
            byte = builder.and_(builder.lshr(bits, bits.type(offset)), bits.type(2**width - 1))
            base = builder.insert_element(integers(None), builder.add(first, _INDEX(offset)), _INDEX(0))
            lanes = builder.load(builder.gep(table, [_INDEX(0), byte]), align=4)
            found = builder.add(_shuffled(builder, base, base, [0] * width), lanes)
            builder.store(found, _address(context, builder, indices, array, count, integers), align=4)
            count = builder.add(count, builder.ctpop(byte))
        return count

    return types.int64(indices, types.int64, types.int64, types.int32), generate


# Tables, whose rows go to and from the lanes


def _transposed(builder: Any, vectors: list[Any], steps: list[int]) -> list[Any]:
    """Each step swaps one bit of a vector's number with the same bit of a lane's. LLVM drops what is never used."""
    vectors = list(vectors)
    for step in steps:
        low = [k if not k & step else WIDTH + k - step for k in range(WIDTH)]
        high = [k + step if not k & step else WIDTH + k for k in range(WIDTH)]
        for first in (k for k in range(WIDTH) if not k & step):
            pair = vectors[first], vectors[first + step]
            vectors[first], vectors[first + step] = _shuffled(builder, *pair, low), _shuffled(builder, *pair, high)
    return vectors


_STEPS = [1 << power for power in range(WIDTH.bit_length() - 1)]


def _rows_at(context: Any, builder: Any, signature: Any, arguments: Any, column: int) -> list[Any]:
    """The addresses of `table[indices[start + k], column]`, for each lane k."""
    table, indices, start = arguments[:3]
    addresses = []
    for k in range(WIDTH):
        row = builder.load(_address(context, builder, signature.args[1], indices, builder.add(start, start.type(k))))
        first = builder.mul(builder.zext(row, start.type), start.type(ROW_LENGTH))
        index = builder.add(first, start.type(column))
        addresses.append(_address(context, builder, signature.args[0], table, index, _floats(WIDTH)))
    return addresses


@intrinsic
def gather(_: Any, table: Any, indices: Any, start: Any) -> Any:
    """A vector for each column of `table`, whose lane k comes from the row `indices[start + k]`."""
    result = types.UniTuple(_NATIVE, ROW_LENGTH)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        columns = []
        for column in range(0, ROW_LENGTH, WIDTH):
            rows = [builder.load(row, align=4) for row in _rows_at(context, builder, signature, arguments, column)]
            columns += _transposed(builder, rows, _STEPS[::-1])
        return context.make_tuple(builder, result, columns)

    return result(table, indices, types.intp), generate


@intrinsic
def scatter_add(_: Any, table: Any, indices: Any, start: Any, points: Any) -> Any:
    """Add lane k of three points to the first nine columns of the row `indices[start + k]`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        columns = [builder.extract_value(arguments[3], [site, axis]) for site in range(3) for axis in range(3)]
        blocks: list[tuple] = []
        for column in range(0, len(columns), WIDTH):
            block = (columns[column:] + [_floats(WIDTH)(None)] * WIDTH)[:WIDTH]
            addresses = _rows_at(context, builder, signature, arguments, column)
            blocks += zip(addresses, _transposed(builder, block, _STEPS), strict=True)
        for address, row in blocks:
            builder.store(builder.fadd(builder.load(address, align=4), row), address, align=4)

    return types.void(table, indices, types.intp, points), generate
