"""Eight float32 numbers as one Numba value, for loops too short for the compiler to vectorise well by itself.

Lanes add, subtract, multiply and divide, among themselves and with numbers. They exist only in compiled code.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 8
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("lanes")


_LANES = _LanesType()
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _as_lanes(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _LANES:
        return value
    first = builder.insert_element(_VECTOR(None), context.cast(builder, value, kind, types.float32), ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _lanewise(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Code that calls `emit(builder, *arguments)` with numbers among the arguments spread over all lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emit(
            builder, *(_as_lanes(context, builder, *pair) for pair in zip(arguments, signature.args, strict=True))
        )

    return generate


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    function = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, function, name), arguments, fastmath=("fast",))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), _VECTOR.as_pointer())


def _overload(symbol: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        return _LANES(a, b), _lanewise(lambda builder, x, y: getattr(builder, instruction)(x, y, flags=("contract",)))

    overload(symbol, strict=False)(lambda a, b: (lambda a, b: apply(a, b)) if _LANES in (a, b) else None)


for _symbol, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _overload(getattr(operator, _symbol), _instruction)


@intrinsic
def spread(_: Any, number: Any) -> Any:
    return _LANES(number), _lanewise(lambda builder, lanes: lanes)


@intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """From a contiguous float32 array, with no check of its bounds."""
    return _LANES(array, types.intp), lambda *call: call[1].load(_address(*call), align=4)


@intrinsic
def store(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return types.void(array, types.intp, lanes), generate


@intrinsic
def sqrt(_: Any, lanes: Any) -> Any:
    return _LANES(lanes), _lanewise(lambda builder, x: _call(builder, f"llvm.sqrt.v{WIDTH}f32", _VECTOR, x))


@intrinsic
def if_less(_: Any, a: Any, b: Any, value: Any) -> Any:
    """`value` in the lanes where a < b, and zero in the others, whatever `value` holds there."""
    select = _lanewise(lambda builder, x, y, z: builder.select(builder.fcmp_ordered("<", x, y), z, _VECTOR(None)))
    return _LANES(a, b, value), select


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    name = f"llvm.vector.reduce.fadd.v{WIDTH}f32"
    return types.float32(lanes), _lanewise(
        lambda builder, x: _call(builder, name, ir.FloatType(), ir.FloatType()(0), x)
    )
