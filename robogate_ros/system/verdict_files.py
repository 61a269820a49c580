"""Replaces the GO in one of our files with a notice that the file is out of date."""

import json
import os
import re
from pathlib import Path

from robogate_ros.system.file_types import JUNIT, PAGE, SUITE_RESULT, read_head
from robogate_ros.system.owned_files import is_own_file

OUT_OF_DATE_HEADLINE = "OUT OF DATE"
_GO_HEADLINE = re.compile(r"GO( \(\w+\))?|BETTER|NO WORSE")  # The last two are a comparison's GO.
_NOTICE = (
    "This file holds no verdict: its campaign has changed, or the command that writes it has not "
    "finished. Run that command again."
)
_OUT_OF_DATE_PAGE = f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{OUT_OF_DATE_HEADLINE}: no verdict</title>
</head>
<body style="font-family: system-ui, sans-serif; margin: 2rem">
<p class="kind"><b>robogate</b> report</p>
<h1>{OUT_OF_DATE_HEADLINE}</h1>
<p>{_NOTICE} For a campaign's report, it is <code>robogate report DIR</code>.</p>
</body>
</html>
"""
_OUT_OF_DATE_JUNIT = f"""<testsuites>
  <testsuite name="robogate" tests="1" failures="0" errors="1">
    <testcase classname="robogate" name="verdict">
      <error type="{OUT_OF_DATE_HEADLINE}" message="{_NOTICE}" />
    </testcase>
  </testsuite>
</testsuites>
"""


def read_page_headline(path: Path) -> str:
    """Return the headline of our page at `path`, or "" if there is no such page."""
    match = is_own_file(path, PAGE) and re.search(rb"<title>([^:<]*)", read_head(path))
    return match[1].decode(errors="replace") if match else ""


def invalidate_go(path: Path) -> None:
    """If `path` is our page, JUnit file or suite result and states GO, make it state no verdict.

    It needs no free disk space. Any other file is left unchanged.

    Raises:
        OSError: The file states GO, and can be neither written nor deleted.
    """
    if not (notice := _build_notice(path)):
        return
    try:
        # In place, which also reaches hard links and works in a read-only directory. An interrupt
        # or a full disk leaves an empty file.
        with open(os.open(path, os.O_WRONLY | os.O_TRUNC), "wb") as file:
            file.write(notice.encode())
            file.flush()
            os.fsync(file.fileno())
    except OSError:
        path.resolve().unlink(missing_ok=True)


def _build_notice(path: Path) -> str:
    """Return the content that replaces the GO in `path`, or "" if it states none."""
    if headline := read_page_headline(path):
        return _OUT_OF_DATE_PAGE if _GO_HEADLINE.fullmatch(headline) else ""
    if is_own_file(path, JUNIT):
        is_go = re.search(rb'name="verdict">\s*<system-out', path.read_bytes())
        return _OUT_OF_DATE_JUNIT if is_go else ""
    if is_own_file(path, SUITE_RESULT):
        result = json.loads(path.read_bytes())
        if result["decision"] == "GO":  # The scenarios are kept, since it may be a baseline.
            changes = {"decision": "UNDECIDED", "summary": _NOTICE, "campaign": None}
            return json.dumps(result | changes, indent=2)
    return ""
