"""Each program in examples/ runs by itself, in a process and a directory of its own."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
EXAMPLES = sorted((ROOT / "examples").glob("*.py"))


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_example_runs_and_prints_result(example, tmp_path):
    command = [sys.executable, "-W", "error::DeprecationWarning", example]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    assert process.stdout.strip()


def test_architecture_page_links_each_example():
    page = (ROOT / "docs/architecture.md").read_text()
    assert EXAMPLES
    assert [path.name for path in EXAMPLES if f"examples/{path.name}" not in page] == []
