"""Compile every numba kernel to WebAssembly, for the static site.

    python tools/build_kernels.py           writes assets/site/kernels.wasm and kernels.json
    python tools/build_kernels.py --check   fails if those are stale; it needs no compiler

Building needs `wasm-ld`, from LLVM's package `lld`.
"""

import argparse
import hashlib
import json
import os
import sys
import tempfile
from pathlib import Path

from kernel_sources import ROOT, KernelSources

MODULE_PATH, MANIFEST_PATH = "assets/site/kernels.wasm", "assets/site/kernels.json"


def is_fresh(root: Path = ROOT) -> bool:
    if not ((root / MODULE_PATH).exists() and (root / MANIFEST_PATH).exists()):
        return False
    manifest = json.loads((root / MANIFEST_PATH).read_bytes())
    module_hash = hashlib.sha256((root / MODULE_PATH).read_bytes()).hexdigest()
    return (manifest["sources"], manifest["module"]) == (
        KernelSources(root).compute_fingerprint(),
        module_hash,
    )


def build_module() -> None:
    sources = KernelSources()
    fingerprint = sources.compute_fingerprint()
    with tempfile.TemporaryDirectory() as directory:
        # numba reads these at import. A generic CPU has the browser's SIMD width, and an empty
        # cache forces every kernel to compile.
        os.environ.update(
            NUMBA_CPU_NAME="generic",
            NUMBA_CPU_FEATURES="",
            NUMBA_OPT="0",
            NUMBA_CACHE_DIR=directory,
        )
        from kernel_compiler import compile_kernels

        module, kernels = compile_kernels(list(sources.find_entry_points()), Path(directory))
    rows = ",\n".join(
        f"{json.dumps(name)}: {json.dumps(versions)}" for name, versions in kernels.items()
    )
    hashes = f'"sources": "{fingerprint}",\n"module": "{hashlib.sha256(module).hexdigest()}"'
    (ROOT / MODULE_PATH).write_bytes(module)
    (ROOT / MANIFEST_PATH).write_bytes(f'{{\n{hashes},\n"kernels": {{\n{rows}\n}}\n}}\n'.encode())
    print(f"Wrote {len(kernels)} kernels to {MODULE_PATH} ({len(module):,} bytes).")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Compile every numba kernel to WebAssembly.")
    parser.add_argument("--check", action="store_true", help="only fail if the files are stale")
    if not parser.parse_args().check:
        build_module()
    elif not is_fresh():
        sys.exit(f"{MODULE_PATH} is stale. Run: python tools/build_kernels.py")
