"""The reader of all JSON that users supply, with a nesting limit of its own.

The depth at which `json.loads` raises `RecursionError` depends on the interpreter version and on
the stack size, so the depth is checked on the text before it is parsed.
"""

import json
import re
from itertools import accumulate
from pathlib import Path
from typing import Any

from robogate_ros.domain.documents import read_text
from robogate_ros.domain.errors import BadInput

MAX_JSON_DEPTH = 100

# An opening bracket becomes the signed byte +1, and a closing bracket -1.
_DEPTH_INCREMENTS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_NON_STRUCTURAL_BYTES = bytes(set(range(256)) - set(b'[{]}"'))
_STRING_LITERAL = re.compile(rb'"[^"]*"?')


def read_json(path: Path, max_bytes: int) -> Any:
    """Read a UTF-8 JSON file.

    Args:
        path: The file to read.
        max_bytes: The maximum file size.

    Raises:
        BadInput: The file is unreadable, too large, invalid or nested too deeply.
    """
    return parse_json(read_text(path, max_bytes), path)


def parse_json(text: str | bytes, source: object = "") -> Any:
    """Parse one JSON document.

    Args:
        text: The document. Bytes are decoded as UTF-8.
        source: The file or location that prefixes an error message, if any.

    Raises:
        BadInput: `text` is invalid, or is nested more than `MAX_JSON_DEPTH` levels deep.
    """
    try:
        if isinstance(text, bytes):
            text = text.decode("utf-8-sig")
        if len(text) <= MAX_JSON_DEPTH or not _exceeds_max_depth(text):
            return json.loads(text)
        message = (
            f"JSON is nested more than {MAX_JSON_DEPTH} levels deep, which is the limit; flatten it"
        )
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}, " if "\n" in error.doc else ""
        message = f"invalid JSON at {line}column {error.colno}: {error.msg}"
    except ValueError as error:  # invalid UTF-8, or an integer over the interpreter's digit limit
        message = f"invalid JSON: {error}"
    raise BadInput(f"{source}: {message}" if source else message)


def _exceeds_max_depth(text: str) -> bool:
    """Return whether the brackets outside string literals nest deeper than `MAX_JSON_DEPTH`."""
    if text.count("[") + text.count("{") <= MAX_JSON_DEPTH:
        return False
    unescaped = text.encode(errors="replace").replace(b"\\\\", b"").replace(b'\\"', b"")
    structure = unescaped.translate(_DEPTH_INCREMENTS, _NON_STRUCTURAL_BYTES)
    # Deleting adjacent quotes preserves what is inside a string, and leaves few strings to match.
    increments = _STRING_LITERAL.sub(b"", structure.replace(b'""', b""))
    return MAX_JSON_DEPTH + 1 in accumulate(memoryview(increments).cast("b"))
