"""The docs' examples run, and their links resolve.

A page runs top to bottom in a temporary directory with a copy of config/. A `yaml` block whose
first line is `# NAME` is saved as that file, `python` blocks share one namespace, and each line of
a `console` block that starts with `$ robogate` is run.
"""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from robogate_ros.cli.main import COMMANDS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
CODE_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
FILE_NAME_COMMENT = re.compile(r"# ([\w./-]+\.\w+)\n")
RUNNABLE_PAGES = [
    page for page in PAGES if re.search("^```(python|console)", page.read_text(), re.M)
]


@pytest.mark.parametrize("page", RUNNABLE_PAGES, ids=lambda page: page.name)
def test_page_examples_run(page, tmp_path, monkeypatch, robogate):
    shutil.copytree(ROOT / "config", tmp_path / "config")
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "example"}
    for language, text in CODE_BLOCK.findall(page.read_text()):
        if file_name_match := FILE_NAME_COMMENT.match(text):
            Path(file_name_match[1]).write_text(text)
        elif language == "python":
            exec(compile(text, page.name, "exec"), namespace)
        elif language == "console":
            for line in re.findall(r"^\$ robogate (.*)", text.replace("\\\n", " "), re.MULTILINE):
                command, _, output = line.partition(" > ")
                result = robogate(*shlex.split(command, comments=True))
                assert result.exit_code in (0, 3, 4), f"robogate {line}\n{result.output}"
                if output:
                    Path(output.split()[0]).write_text(result.stdout)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_links_resolve(page):
    for target, anchor in re.findall(
        r"\]\((?!http)([^)#]*)#?([^)]*)\)", CODE_BLOCK.sub("", page.read_text())
    ):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text().lower(), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
            assert anchor in anchors, f"{target}#{anchor}"


def test_all_pages_and_commands_are_listed():
    readme, commands = (ROOT / "README.md").read_text(), (ROOT / "docs/commands.md").read_text()
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []
    assert [name for name in COMMANDS if f"`{name}" not in commands] == []
