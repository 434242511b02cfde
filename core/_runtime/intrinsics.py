"""numba intrinsics for the vector operations that `simd.py` lists, as LLVM instructions."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_CONFIGURED_FEATURES = getattr(config, "CPU_FEATURES", None)
_CPU_FEATURES = (
    codegen.get_host_cpu_features() if _CONFIGURED_FEATURES is None else _CONFIGURED_FEATURES
).split(",")
HAS_AVX512 = "+avx512f" in _CPU_FEATURES
# A vector of two registers hides instruction latency. Four registers would spill to memory.
VECTOR_WORDS = 8 if "+avx2" in _CPU_FEATURES else 4
_IR_WORD, _IR_INDEX = ir.IntType(64), ir.IntType(32)


class _VectorType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype, self.lane_count = dtype, 64 * VECTOR_WORDS // dtype.bitwidth
        super().__init__(f"Vector({dtype})")


@register_model(_VectorType)
def _create_data_model(manager: Any, vector_type: _VectorType) -> Any:
    element_type = manager.lookup(vector_type.dtype).get_value_type()
    return models.PrimitiveModel(
        manager, vector_type, ir.VectorType(element_type, vector_type.lane_count)
    )


_WORD_VECTOR, _IR_VECTOR = _VectorType(types.uint64), ir.VectorType(_IR_WORD, VECTOR_WORDS)


def _emit_splat(builder: Any, scalar: Any, lane_count: int = VECTOR_WORDS) -> Any:
    vector = builder.insert_element(
        ir.VectorType(scalar.type, lane_count)(ir.Undefined), scalar, _IR_INDEX(0)
    )
    return builder.shuffle_vector(vector, vector, ir.VectorType(_IR_INDEX, lane_count)(None))


def _emit_llvm_call(builder: Any, name: str, return_type: Any, *values: Any) -> Any:
    function_type = ir.FunctionType(return_type, [value.type for value in values])
    function = cgutils.get_or_insert_function(
        builder.module, function_type, f"llvm.{name}.v{VECTOR_WORDS}i64"
    )
    return builder.call(function, values)


def _register_operator(
    operation: Callable[..., Any], word_opcode: str | None, float_opcode: str | None
) -> None:
    def get_opcode(operand_type: Any) -> str | None:
        return (
            word_opcode
            if operand_type == _WORD_VECTOR
            else float_opcode
            if isinstance(operand_type, _VectorType)
            else None
        )

    def infer_type(a: Any, b: Any) -> Any:
        return a if a == b and get_opcode(a) else None

    def emit_ir(_: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, str(get_opcode(signature.return_type)))(*values)

    type_callable(operation)(lambda _: infer_type)
    lower_builtin(operation, _VectorType, _VectorType)(emit_ir)


def _register_shift(operation: Callable[..., Any], emit_shift: Callable[..., Any]) -> None:
    def emit_ir(_: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit_shift(builder, values[0], _emit_splat(builder, values[1]))

    type_callable(operation)(lambda _: lambda a, n: a if a == _WORD_VECTOR else None)
    lower_builtin(operation, _VectorType, types.Integer)(emit_ir)


def _emit_shift_left(builder: Any, words: Any, n: Any) -> Any:
    """Shift behind a fence: LLVM would fold x + (x << 3) into a multiply, slow in WebAssembly."""
    float_vector = ir.VectorType(ir.DoubleType(), VECTOR_WORDS)
    name, function_type = (
        f"llvm.arithmetic.fence.v{VECTOR_WORDS}f64",
        ir.FunctionType(float_vector, [float_vector]),
    )
    fence = cgutils.get_or_insert_function(builder.module, function_type, name)
    shifted = builder.bitcast(builder.shl(words, n), float_vector)
    return builder.bitcast(builder.call(fence, [shifted]), _IR_VECTOR)


_register_operator(operator.and_, "and_", None)
_register_operator(operator.or_, "or_", None)
_register_operator(operator.xor, "xor", None)
_register_operator(operator.add, "add", "fadd")
_register_operator(operator.mul, None, "fmul")
_register_shift(operator.lshift, _emit_shift_left)
_register_shift(operator.rshift, ir.IRBuilder.lshr)
type_callable(operator.invert)(lambda _: lambda a: a if a == _WORD_VECTOR else None)
lower_builtin(operator.invert, _VectorType)(
    lambda _, builder, signature, values: builder.not_(*values)
)


def _wrap_emitter(signature: Any, emit_ir: Callable[..., Any]) -> Any:
    return signature, lambda context, builder, _, values: emit_ir(builder, *values)


def _emit_address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = signature.args[0]
    data = context.make_array(array)(context, builder, values[0]).data
    vector_type = context.get_value_type(_VectorType(array.dtype))
    return builder.bitcast(builder.gep(data, [values[1]], inbounds=True), vector_type.as_pointer())


@intrinsic
def _load_vector(_: Any, array: Any, index: Any) -> Any:
    def emit_ir(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector_type = context.get_value_type(signature.return_type)
        address = _emit_address(context, builder, signature, values)
        return builder.load(address, align=array.dtype.bitwidth // 8, typ=vector_type)

    return _VectorType(array.dtype)(array, types.intp), emit_ir


@intrinsic
def _store_vector(_: Any, array: Any, index: Any, value: Any) -> Any:
    def emit_ir(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _emit_address(context, builder, signature, values)
        builder.store(values[2], address, align=array.dtype.bitwidth // 8)

    return types.void(array, types.intp, _VectorType(array.dtype)), emit_ir


@intrinsic
def _broadcast_scalar(_: Any, scalar: Any) -> Any:
    vector_type = _VectorType(scalar) if isinstance(scalar, types.Float) else _WORD_VECTOR
    return _wrap_emitter(
        vector_type(vector_type.dtype),
        lambda builder, value: _emit_splat(builder, value, vector_type.lane_count),
    )


@intrinsic
def _funnel_shift(_: Any, high: Any, low: Any, shift: Any) -> Any:
    def emit_ir(builder: Any, x: Any, y: Any, n: Any) -> Any:
        if VECTOR_WORDS == 8:
            return _emit_llvm_call(builder, "fshr", _IR_VECTOR, x, y, _emit_splat(builder, n))
        # On WebAssembly, LLVM would scalarise fshr.
        x = builder.shl(builder.add(x, x), _emit_splat(builder, builder.sub(_IR_WORD(63), n)))
        return builder.or_(x, builder.lshr(y, _emit_splat(builder, n)))

    return _wrap_emitter(_WORD_VECTOR(_WORD_VECTOR, _WORD_VECTOR, types.intp), emit_ir)


@intrinsic
def _count_bits(_: Any, value: Any) -> Any:
    return _wrap_emitter(
        _WORD_VECTOR(_WORD_VECTOR), lambda b, x: _emit_llvm_call(b, "ctpop", _IR_VECTOR, x)
    )


@intrinsic
def _sum_lanes(_: Any, value: Any) -> Any:
    return _wrap_emitter(
        types.int64(_WORD_VECTOR), lambda b, x: _emit_llvm_call(b, "vector.reduce.add", _IR_WORD, x)
    )


@intrinsic
def _is_zero(_: Any, value: Any) -> Any:
    def emit_ir(builder: Any, x: Any) -> Any:
        flags = builder.bitcast(
            builder.icmp_unsigned("!=", x, _IR_VECTOR(None)), ir.IntType(VECTOR_WORDS)
        )
        return builder.icmp_unsigned("==", flags, flags.type(0))

    return _wrap_emitter(types.boolean(_WORD_VECTOR), emit_ir)


Intrinsic = Callable[..., Any]
load_vector: Intrinsic = _load_vector
store_vector: Intrinsic = _store_vector
broadcast_scalar: Intrinsic = _broadcast_scalar
funnel_shift: Intrinsic = _funnel_shift
count_bits: Intrinsic = _count_bits
sum_lanes: Intrinsic = _sum_lanes
is_zero: Intrinsic = _is_zero
