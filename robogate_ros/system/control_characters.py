"""Escapes the characters with which a user's text could control a terminal or reorder a line."""

import re

# C0 except tab and line feed; DEL and C1; bidirectional marks, overrides and isolates; line and
# paragraph separators; surrogates, which stand for undecodable bytes; and what XML forbids.
_CONTROL_CHARACTER = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069"
    r"\ud800-\udfff\ufffe\uffff]"
)


def escape_control_characters(text: str) -> str:
    r"""Return `text` with each control character written as `\u001b`, except tab and line feed.

    That is JSON's notation, so a JSON document keeps its value.
    """
    return _CONTROL_CHARACTER.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def escape_line(text: str) -> str:
    """Escape `text` as `escape_control_characters` does, and its line feeds too."""
    return escape_control_characters(text).replace("\n", "\\n")
