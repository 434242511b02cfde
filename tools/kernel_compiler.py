"""Compile numba's LLVM IR to the WebAssembly side module that `wasm_backend.py` calls."""

import pkgutil
import re
import shutil
import subprocess
import sys
import warnings
from pathlib import Path
from typing import Any
from unittest import mock

from llvmlite import binding as llvm
from llvmlite import ir
from numba import types
from numba.core import codegen
from numba.core.registry import cpu_target

from gibbslab.core._runtime.wasm_backend import RESULT_BYTES

TRIPLE = "wasm32-unknown-emscripten"
# Safari supports all of these since 16.4. It lacks relaxed SIMD.
FEATURES = "+simd128,+sign-ext,+nontrapping-fptoint,+bulk-memory,+mutable-globals"
# The functions that a kernel may import from Pyodide's C library.
ALLOWED_IMPORTS = re.compile(
    r"llvm\..*|(exp|exp2|expm1|log|log2|log1p|pow|sin|cos|tanh|erf|erfc)f?"
)
RESULT_FORMATS = {types.boolean: "?", types.float32: "f", types.float64: "d"}
RESULT_FORMATS |= {types.int8: "b", types.int16: "h", types.int32: "i", types.int64: "q"}
RESULT_FORMATS |= {types.uint8: "B", types.uint16: "H", types.uint32: "I", types.uint64: "Q"}


def compile_kernels(names: list[str], directory: Path) -> tuple[bytes, dict[str, Any]]:
    """Return the module, and the symbol and types of each version of each kernel."""
    if not shutil.which("wasm-ld"):
        sys.exit("wasm-ld was not found. Install LLVM's linker, which Debian calls lld.")
    ir_modules = _run_warm_ups()
    kernels: dict[str, Any] = {}
    for name in names:
        versions = pkgutil.resolve_name(f"gibbslab.{name}").overloads
        if not versions:
            sys.exit(f"No tab's warm_up calls {name}, so the types of its arguments are unknown.")
        kernels[name] = []
        for index, signature in enumerate(sorted(versions, key=str)):
            symbol, compile_result = f"{name.replace('.', '_')}_{index}", versions[signature]
            parameters = [describe_parameter(name, numba_type) for numba_type in signature]
            result = _get_result_format(name, compile_result.signature.return_type)
            kernels[name].append({"symbol": symbol, "parameters": parameters, "result": result})
            ir_modules.append(_build_entry_point(symbol, compile_result.fndesc))
    symbols = {
        version["symbol"] for kernel_versions in kernels.values() for version in kernel_versions
    }
    (directory / "kernels.o").write_bytes(_emit_object(ir_modules, symbols))
    flags = ["-shared", "--experimental-pic", "--gc-sections", "--strip-all"]
    subprocess.run(
        ["wasm-ld", *flags, "kernels.o", "-o", "kernels.wasm"], cwd=directory, check=True
    )
    return (directory / "kernels.wasm").read_bytes(), kernels


def _run_warm_ups() -> list[str]:
    """Return all LLVM IR that numba generates, before its optimisation for a 64-bit target."""
    ir_modules, add_ir_module = [], codegen.CPUCodeLibrary.add_ir_module

    def record_module(library: Any, module: ir.Module) -> None:
        ir_modules.append(str(module))
        add_ir_module(library, module)

    warnings.filterwarnings("ignore", "Cannot cache compiled function")
    cpu_target.target_context.refresh()  # compiles numba's runtime now, to exclude it
    with mock.patch.object(codegen.CPUCodeLibrary, "add_ir_module", record_module):
        from gibbslab.app.tabs import TABS
        from gibbslab.core._numerics import matmul

        matmul.warm_up()  # no tab calls this, because only the browser needs the kernel
        for tab in TABS.values():
            tab.warm_up()
    return ir_modules


def describe_parameter(name: str, numba_type: Any) -> list[Any]:
    if isinstance(numba_type, types.Array):
        return [str(numba_type.dtype), numba_type.ndim, numba_type.layout, numba_type.mutable]
    if isinstance(numba_type, types.Boolean | types.Integer | types.Float):
        return [str(numba_type)]
    sys.exit(f"{name} may take only arrays and numbers, not {numba_type}.")


def _get_result_format(name: str, numba_type: Any) -> str:
    """Return the `struct` format of a kernel's return type."""
    items = (
        []
        if numba_type == types.none
        else list(numba_type)
        if isinstance(numba_type, types.BaseTuple)
        else [numba_type]
    )
    items = [types.unliteral(item) for item in items]
    if 8 * len(items) > RESULT_BYTES or not all(item in RESULT_FORMATS for item in items):
        sys.exit(f"{name} may return at most {RESULT_BYTES // 8} numbers, not {numba_type}.")
    return "".join(RESULT_FORMATS[item] for item in items)


def _build_entry_point(symbol: str, descriptor: Any) -> str:
    """Return the IR of a wrapper that reads arguments from slots, and returns 1 on failure."""
    context, module = cpu_target.target_context, ir.Module()
    function_type = context.call_conv.get_function_type(descriptor.restype, descriptor.argtypes)
    kernel = ir.Function(module, function_type, descriptor.mangled_name)
    int32, int64 = ir.IntType(32), ir.IntType(64)
    entry = ir.Function(module, ir.FunctionType(int32, [int64.as_pointer()]), symbol)
    builder, block = ir.IRBuilder(entry.append_basic_block()), entry.args[0]
    values = [
        builder.bitcast(block, function_type.args[0]),
        builder.alloca(function_type.args[1].pointee),
    ]
    slot_index = RESULT_BYTES // 8
    for argument in descriptor.argtypes:
        is_array = isinstance(argument, types.Array)
        if is_array:  # the first two fields, its owner, are only for reference counting
            values += [
                pointer_type(None)
                for pointer_type in function_type.args[len(values) : len(values) + 2]
            ]
        for _ in range(3 + 2 * argument.ndim if is_array else 1):
            parameter_type, address = (
                function_type.args[len(values)],
                builder.gep(block, [int32(slot_index)]),
            )
            values.append(builder.load(builder.bitcast(address, parameter_type.as_pointer())))
            slot_index += 1
    return_code = builder.call(kernel, values)
    # 0 and −2 are numba's codes for a return with a value and without one.
    has_failed = builder.and_(
        *(builder.icmp_signed("!=", return_code, int32(success_code)) for success_code in (0, -2))
    )
    builder.ret(builder.zext(has_failed, int32))
    return str(module)


def _emit_object(ir_modules: list[str], symbols: set[str]) -> bytes:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    target = llvm.Target.from_triple(TRIPLE)
    machine = target.create_target_machine("mvp", FEATURES, 3, reloc="pic", codemodel="default")
    header = f'target triple = "{TRIPLE}"\ntarget datalayout = "{machine.target_data}"\n'
    module = llvm.parse_assembly(header)
    # An exception's description is a pickle that holds the path of its source file.
    removed_lines = re.compile(r'^target .*|^\s*store .*@"\.const\.picklebuf.*', re.MULTILINE)
    for ir_text in ir_modules:
        # A helper that several modules define is identical in each. Unused ones are removed later.
        ir_text = re.sub(
            r"^define (linkonce_odr )?(?=[^i]|i\d)", "define weak_odr ", ir_text, flags=re.M
        )
        # numba embeds addresses of this process. They become imports, which must all be unused.
        ir_text = re.sub(
            r'(?m)^(@"numba\.dynamic\.globals\.[^"]*" =) .*', r"\1 external constant ptr", ir_text
        )
        module.link_in(llvm.parse_assembly(header + removed_lines.sub("", ir_text)))
    for value in [*module.functions, *module.global_variables]:
        if not value.is_declaration:
            value.linkage = "external" if value.name in symbols else "internal"
    options = llvm.create_pipeline_tuning_options(speed_level=3)
    options.loop_vectorization = options.slp_vectorization = True
    passes = llvm.create_pass_builder(machine, options)
    passes.getModulePassManager().run(module, passes)
    module.verify()
    imports = [v.name for v in [*module.functions, *module.global_variables] if v.is_declaration]
    if unsupported := [name for name in imports if not ALLOWED_IMPORTS.fullmatch(name)]:
        sys.exit(f"A kernel needs {', '.join(unsupported)}, which the browser may not have.")
    return machine.emit_object(module)
