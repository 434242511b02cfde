"""Execution support: numba, SIMD, WebAssembly, threads and notebook display."""
