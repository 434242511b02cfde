import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

TOOL_PATH = Path(__file__).parents[2] / "tools/other_browsers.py"
SEARCH_PATH = os.pathsep.join([os.environ["PATH"], f"{sys.prefix}/geckodriver/bin"])


@pytest.mark.skipif(not shutil.which("geckodriver", path=SEARCH_PATH), reason="needs geckodriver")
def test_start_page_post_and_lattices_work_in_firefox(site):
    command = [sys.executable, TOOL_PATH, "--short", "--site", site / "blog/lab"]
    process = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"PATH": SEARCH_PATH}
    )
    assert process.stdout.count(": ok\n") == 3, process.stdout + process.stderr
