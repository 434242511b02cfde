"""Static discovery of the kernels in core/, and a fingerprint of the code that they depend on."""

import ast
import functools
import hashlib
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# These affect every kernel's compiled code, although no kernel refers to them.
COMPILER_FILES = (
    "core/_runtime/compiled.py",
    "core/_runtime/intrinsics.py",
    "core/_runtime/numba_backend.py",
    "tools/kernel_compiler.py",
)

Symbol = tuple[Path, str]


class KernelSources:
    def __init__(self, root: Path = ROOT) -> None:
        self.root = root
        self._get_tree = functools.cache(_parse_stripped)

    def find_entry_points(self) -> dict[str, Symbol]:
        """Return the kernels that Python may call: public, or referenced outside kernels."""
        entries = {}
        for path in sorted((self.root / "core").rglob("*.py")):
            if b"compiled" not in path.read_bytes():
                continue
            body = self._get_tree(path).body
            kernels = [
                n for n in body if isinstance(n, ast.FunctionDef) and self._is_kernel(path, n)
            ]
            python_nodes = [
                n for statement in body if statement not in kernels for n in ast.walk(statement)
            ]
            referenced_names = {node.id for node in python_nodes if isinstance(node, ast.Name)}
            module = ".".join(path.relative_to(self.root).with_suffix("").parts)
            for node in kernels:
                if node.name in referenced_names or not node.name.startswith("_"):
                    entries[f"{module}.{node.name}"] = path, node.name
        return entries

    def compute_fingerprint(self) -> str:
        """Hash the code reachable from the kernels, ignoring comments and annotations."""
        entries = self.find_entry_points()
        texts = [
            *entries,
            *(ast.unparse(self._get_tree(self.root / file)) for file in COMPILER_FILES),
        ]
        for path, name in self._find_reachable(
            [*entries.values(), (self.root / "core/_runtime/wasm_backend.py", "RESULT_BYTES")]
        ):
            texts += [ast.unparse(node) for node in self._iter_definitions(path, name)]
        return hashlib.sha256("\n".join(sorted(set(texts))).encode()).hexdigest()

    def _is_kernel(self, path: Path, function: ast.FunctionDef) -> bool:
        symbols = [
            name
            for decorator in function.decorator_list
            for name in self._iter_references(path, decorator)
        ]
        return (self.root / "core/_runtime/compiled.py", "compile_kernel") in self._find_reachable(
            symbols
        )

    def _find_reachable(self, symbols: list[Symbol]) -> list[Symbol]:
        for path, name in symbols:
            references = {
                symbol
                for node in self._iter_definitions(path, name)
                for symbol in self._iter_references(path, node)
            }
            symbols += references.union(self._resolve_import(path, name)).difference(symbols)
        return symbols

    def _iter_references(self, path: Path, code: ast.AST) -> Iterator[Symbol]:
        for node in ast.walk(code):
            if isinstance(node, ast.Name):
                yield path, node.id
            elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
                for module, name in self._resolve_import(path, node.value.id):
                    if not name:
                        yield module, node.attr

    def _iter_definitions(self, path: Path, name: str) -> Iterator[ast.stmt]:
        """Yield the statements that define `name`, or import it from another package."""
        for node in self._get_tree(path).body:
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                if node.name == name:
                    yield node
            elif isinstance(node, ast.Import | ast.ImportFrom):
                for alias in node.names:
                    if (alias.asname or alias.name) == name and not getattr(node, "level", 0):
                        yield ast.ImportFrom(getattr(node, "module", ""), [alias], 0)
            elif any(isinstance(n, ast.Name) and n.id == name for n in ast.walk(node)):
                targets = (n for n in ast.walk(node) if isinstance(getattr(n, "ctx", 0), ast.Store))
                if any(
                    getattr(n, "id", "") == name for target in targets for n in ast.walk(target)
                ):
                    yield node

    def _resolve_import(self, path: Path, name: str) -> Iterator[Symbol]:
        """Yield the source of a relatively imported `name`. A module has the empty name."""
        for node in self._get_tree(path).body:
            if isinstance(node, ast.ImportFrom) and node.level:
                module = path.parents[node.level - 1].joinpath(*(node.module or "").split("."))
                for alias in node.names:
                    if (alias.asname or alias.name) == name:
                        candidates = [(module / alias.name, ""), (module, alias.name)]
                        for candidate, member_name in [
                            *candidates,
                            (module / "__init__", alias.name),
                        ]:
                            if candidate.with_suffix(".py").exists():
                                yield candidate.with_suffix(".py"), member_name
                                break


def _parse_stripped(path: Path) -> ast.Module:
    tree = ast.parse(path.read_bytes())
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.FunctionDef | ast.ClassDef) and ast.get_docstring(
            node
        ):
            node.body[0] = ast.Pass()
        if isinstance(node, ast.FunctionDef):
            node.returns = None
        if isinstance(node, ast.arg):
            node.annotation = None
    return tree
