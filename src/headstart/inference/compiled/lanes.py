"""Eight numbers that a kernel treats as one, with an instruction for all where the processor can.

The compiler does not vectorise short loops, nor any that call `exp` or `erfc`. `Lanes` take the
arithmetic operators, among themselves or with a number. No lane's result depends
on another's. Only a kernel can call what is here.
"""

import math
import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core.cgutils import alloca_once, for_range, get_or_insert_function, unpack_tuple
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import erfcx

from headstart.compute import inner_kernel

LANES = 8
Lanes: TypeAlias = Any

_DOUBLES, _INTEGERS = (ir.VectorType(each, LANES) for each in (ir.DoubleType(), ir.IntType(64)))
_FUSED = ("contract",)  # without flags of their own, numba would let these sums be reordered
_intrinsic: Any = extending.intrinsic  # its own annotations count the typing context as an argument


class _LanesType(types.Type):
    pass


_LANES = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _DOUBLES))


def _repeated(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, LANES)(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def _lowered(emit: Callable[..., Any]) -> Callable[..., Any]:
    """`emit` takes a builder and its operands, among which any number fills all the lanes."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = [
            _repeated(builder, context.cast(builder, value, kind, types.float64))
            if isinstance(kind, types.Number)
            else value
            for value, kind in zip(values, signature.args, strict=True)
        ]
        return emit(builder, *operands)

    return lower


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(get_or_insert_function(builder.module, kind, f"llvm.{name}"), values)


def _define(operation: Callable[..., Any], instruction: str) -> None:
    def result(a: Any, b: Any) -> Any:
        return _LANES if _LANES in (a, b) else None

    type_callable(operation)(lambda _: result)
    lower = _lowered(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=_FUSED))
    for operands in ((_LANES, _LANES), (_LANES, types.Number), (types.Number, _LANES)):
        lower_builtin(operation, *operands)(lower)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), _instruction)
    _define(getattr(operator, f"i{_name}"), _instruction)


def _unary(emit: Callable[..., Any], result: Any = _LANES) -> Any:
    return _intrinsic(lambda _, x: (result(x), _lowered(emit)))


def _binary(emit: Callable[..., Any], result: Any = _LANES) -> Any:
    return _intrinsic(lambda _, a, b: (result(a, b), _lowered(emit)))


def _lesser(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", b, a), b, a)


def _greater(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), b, a)


def _reduction(combine: Callable[..., Any]) -> Any:
    def emit(builder: Any, x: Any) -> Any:
        for gap in (4, 2, 1):
            partners = ir.VectorType(ir.IntType(32), LANES)([i ^ gap for i in range(LANES)])
            x = combine(builder, x, builder.shuffle_vector(x, x, partners))
        return builder.extract_element(x, ir.IntType(32)(0))

    return _unary(emit, types.float64)


filled = _unary(lambda _, x: x)
sqrt = _unary(lambda builder, x: _call(builder, "sqrt.v8f64", _DOUBLES, x))
magnitude = _unary(lambda builder, x: _call(builder, "fabs.v8f64", _DOUBLES, x))
minimum, maximum = _binary(_lesser), _binary(_greater)
total = _reduction(lambda builder, a, b: builder.fadd(a, b, flags=_FUSED))
smallest, largest = _reduction(_lesser), _reduction(_greater)


@_intrinsic
def if_less(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    def emit(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)

    return _LANES(a, b, then, otherwise), _lowered(emit)


def _first(builder: Any, count: Any) -> Any:
    return builder.icmp_signed("<", _INTEGERS(list(range(LANES))), _repeated(builder, count))


@_intrinsic
def head(_: Any, lanes: Any, count: Any) -> Any:
    """With zeros after the first `count`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(_first(builder, values[1]), values[0], _DOUBLES(None))

    return _LANES(lanes, types.int64), lower


def _is_plain(array: Any) -> bool:
    return bool(array.layout == "C" and array.dtype == types.float64)


def _address(context: Any, builder: Any, array: Any, values: Any) -> Any:
    data = context.make_array(array)(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), _DOUBLES.as_pointer())


def _access(emit: Callable[..., Any], result: Any, array: Any, *others: Any) -> Any:
    """`emit` takes a builder, the address of a place in the flattened array, and the others."""
    if not _is_plain(array):
        return None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        found = emit(builder, _address(context, builder, array, values), *values[2:])
        return context.get_dummy_value() if result == types.none else found

    return result(array, types.int64, *others), lower


@_intrinsic
def load(_: Any, array: Any, at: Any) -> Any:
    return _access(lambda builder, address: builder.load(address, align=8), _LANES, array)


@_intrinsic
def store(_: Any, array: Any, at: Any, lanes: Any) -> Any:
    return _access(lambda b, address, x: b.store(x, address, align=8), types.none, array, lanes)


@_intrinsic
def load_head(_: Any, array: Any, at: Any, count: Any) -> Any:
    """Read no more than `count` numbers. Zeros follow them."""

    def emit(builder: Any, address: Any, count: Any) -> Any:
        operands = address, ir.IntType(32)(8), _first(builder, count), _DOUBLES(None)
        return _call(builder, "masked.load.v8f64.p0", _DOUBLES, *operands)

    return _access(emit, _LANES, array, types.int64)


@_intrinsic
def store_head(_: Any, array: Any, at: Any, lanes: Any, count: Any) -> Any:
    def emit(builder: Any, address: Any, lanes: Any, count: Any) -> Any:
        operands = lanes, address, ir.IntType(32)(8), _first(builder, count)
        return _call(builder, "masked.store.v8f64.p0", ir.VoidType(), *operands)

    return _access(emit, types.none, array, lanes, types.int64)


@contextmanager
def _rows(builder: Any, address: Any, stride: Any, count: Any) -> Iterator[tuple[Any, Any]]:
    """A loop that is never unrolled, since setting that up takes longer than a few rows do."""
    numbers = builder.bitcast(address, ir.DoubleType().as_pointer())
    with for_range(builder, count) as loop:
        row = builder.gep(numbers, [builder.mul(loop.index, stride)])
        yield loop.index, builder.bitcast(row, address.type)
        last = builder.block
    module = builder.module
    hint = ir.MDValue(module, [], name=str(len(module.metadata)))
    hint.operands = hint, module.add_metadata(["llvm.loop.unroll.disable"])
    last.terminator.set_metadata("llvm.loop", hint)


def _numbers(context: Any, builder: Any, kind: Any, array: Any, first: Any) -> Callable[[Any], Any]:
    start = builder.gep(context.make_array(kind)(context, builder, array).data, [first])
    return lambda index: _repeated(builder, builder.load(builder.gep(start, [index])))


def _plus_product(builder: Any, base: Any, a: Any, b: Any) -> Any:
    return builder.fadd(base, builder.fmul(a, b, flags=_FUSED), flags=_FUSED)


@_intrinsic
def weighted_rows(
    _: Any, array: Any, at: Any, stride: Any, count: Any, weights: Any, first: Any, change: Any
) -> Any:
    """The sum of `count` rows of lanes, `stride` apart, times the `weights` from `first` on.

    A `change` is a place in the array and some lanes. In the same pass, each row first gains those
    lanes times its number from that place on.
    """

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        weight = _numbers(context, builder, weights, *values[4:6])
        found = alloca_once(builder, _DOUBLES)
        builder.store(_DOUBLES(None), found)
        with _rows(builder, _address(context, builder, array, values), *values[2:4]) as (i, row):
            lanes = builder.load(row, align=8)
            if change != types.none:
                place, added = unpack_tuple(builder, values[6])
                factor = _numbers(context, builder, array, values[0], place)
                lanes = _plus_product(builder, lanes, factor(i), added)
                builder.store(lanes, row, align=8)
            builder.store(_plus_product(builder, builder.load(found), weight(i), lanes), found)
        return builder.load(found)

    return _LANES(array, *[types.int64] * 3, weights, types.int64, change), lower


def _cells(context: Any, builder: Any, signature: Any, values: Any) -> list[tuple[Any, Any]]:
    """Each lane's number, and the address of its row's cell in a column of a matrix."""
    matrix, rows = (
        context.make_array(signature.args[i])(context, builder, values[i]) for i in (0, 1)
    )
    column, width = builder.gep(matrix.data, [values[2]]), builder.extract_value(matrix.shape, 1)
    lanes = map(ir.IntType(32), range(LANES))
    return [
        (
            lane,
            builder.gep(column, [builder.mul(builder.load(builder.gep(rows.data, [lane])), width)]),
        )
        for lane in lanes
    ]


@_intrinsic
def gather(_: Any, matrix: Any, rows: Any, column: Any) -> Any:
    """`matrix[rows, column]`, for eight rows."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = _DOUBLES(None)
        for lane, address in _cells(context, builder, signature, values):
            lanes = builder.insert_element(lanes, builder.load(address), lane)
        return lanes

    return (_LANES(matrix, rows, types.int64), lower) if _is_plain(matrix) else None


@_intrinsic
def scatter(_: Any, matrix: Any, rows: Any, column: Any, lanes: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        for lane, address in _cells(context, builder, signature, values):
            builder.store(builder.extract_element(values[3], lane), address)
        return context.get_dummy_value()

    return (types.none(matrix, rows, types.int64, lanes), lower) if _is_plain(matrix) else None


def _polynomial(coefficients: Any) -> Any:
    """Estrin's scheme, whose steps wait on each other less than Horner's."""

    def emit(builder: Any, x: Any) -> Any:
        terms = [_DOUBLES([float(each)] * LANES) for each in coefficients]
        while len(terms) > 1:
            pairs = [
                _plus_product(builder, low, x, high)
                for low, high in zip(terms[::2], terms[1::2], strict=False)
            ]
            terms, x = pairs + terms[2 * len(pairs) :], builder.fmul(x, x, flags=_FUSED)
        return terms[0]

    return _unary(emit)


def _on_bits(instruction: str, operand: int) -> Any:
    def emit(builder: Any, x: Any) -> Any:
        bits = getattr(builder, instruction)(
            builder.bitcast(x, _INTEGERS), _INTEGERS([operand] * LANES)
        )
        return builder.bitcast(bits, _DOUBLES)

    return _unary(emit)


_TAIL_SCALE = 5.0


def _scaled_tail(u: Any) -> Any:
    t = (u + 1) / 2
    return 0.5 * erfcx(_TAIL_SCALE * (1 / t - 1) / math.sqrt(2)) / t


_exp_series = _polynomial([1 / math.factorial(n) for n in range(13)])
_atanh_series = _polynomial([2 / (2 * n + 1) for n in range(10)])
_tail_series = _polynomial(Chebyshev.interpolate(_scaled_tail, 19).convert(kind=Polynomial).coef)
_into_exponent, _from_exponent = _on_bits("shl", 52), _on_bits("lshr", 52)
_onto_whole = _on_bits("or_", int(np.float64(2.0**52).view(np.int64)))
_WHOLE = 2.0**52 + 1023  # adding this rounds to a whole number, whose last bits are an exponent
_LOG_TWO = math.log(2)


@inner_kernel
def exp(x: Lanes) -> Lanes:
    """Zero below -700, and no larger above 700."""
    within = minimum(maximum(x, -700.0), 700.0)
    power = within * (1 / _LOG_TWO) + _WHOLE
    rest = within - (power - _WHOLE) * _LOG_TWO
    return if_less(x, -700.0, 0.0, _exp_series(rest) * _into_exponent(power))


@inner_kernel
def log(x: Lanes) -> Lanes:
    """Of numbers from 1e-300 to 1e300."""
    power = _onto_whole(_from_exponent(x * math.sqrt(2)))
    nearest = _into_exponent(power)
    ratio = (x - nearest) / (x + nearest)
    return (power - _WHOLE) * _LOG_TWO + ratio * _atanh_series(ratio * ratio)


@inner_kernel
def normal(z: Lanes) -> tuple[Lanes, Lanes]:
    """A standard normal's probability below `z`, and its density there over that at zero."""
    t, height = _TAIL_SCALE / (_TAIL_SCALE + magnitude(z)), exp(-0.5 * z * z)
    tail = height * t * _tail_series(2.0 * t - 1.0)
    return if_less(z, 0.0, tail, 1.0 - tail), height
