"""Decorators that turn a function into a compiled kernel, natively and in the browser.

A kernel must not allocate, so its caller passes output and scratch arrays. It may return only
scalars. A tab's `warm_up` must call it with every argument signature that it will receive, because
`tools/build_kernels.py` compiles only those signatures for the browser.
"""

import functools
import sys
from collections.abc import Callable
from typing import Any

if sys.platform == "emscripten":
    from .wasm_backend import create_kernel
else:
    from .numba_backend import create_kernel


def compile_kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Return a kernel decorator that passes `options` to numba's `njit`."""
    return functools.partial(create_kernel, options=options)


kernel = compile_kernel()
inlined = compile_kernel(forceinline=True)  # for helpers that only kernels call
