import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
def test_wheel_contains_every_file_under_gibbslab_package(tmp_path):
    source, ignore_cache = tmp_path / "source", shutil.ignore_patterns("__pycache__")
    for directory in ("api", "app", "core", "assets"):
        shutil.copytree(ROOT / directory, source / "tree" / directory, ignore=ignore_cache)
    tree = source / "tree"
    expected = {
        f"gibbslab/{p.relative_to(tree).as_posix()}".replace("/api/", "/")
        for p in tree.rglob("*")
        if p.is_file()
    }
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tree)
    command = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, tree]
    subprocess.run(command, check=True, capture_output=True)
    names = zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist()
    assert {name for name in names if ".dist-info/" not in name} == expected


def test_entrypoint_keeps_lf_line_endings_with_autocrlf(tmp_path):
    script = Path(shutil.copy(ROOT / "deploy/entrypoint.sh", tmp_path))
    shutil.copy(ROOT / ".gitattributes", tmp_path)
    git = ["git", "-C", tmp_path, "-c", "core.autocrlf=true"]
    for command in (["init"], ["add", "."], ["checkout-index", "--all", "--prefix=clone/"]):
        subprocess.run([*git, *command], check=True, capture_output=True)
    assert b"\r" not in (tmp_path / "clone" / script.name).read_bytes()
