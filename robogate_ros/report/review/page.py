"""The review page as one document, which holds no data and loads nothing from elsewhere."""

from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib.resources import files
from typing import NamedTuple

_SCRIPT_NAMES = ("elements.js", "plots.js", "player.js", "trial_list.js", "labels.js", "main.js")


class ReviewPage(NamedTuple):
    """The HTML, and the content security policy that admits only its own script and style."""

    html: bytes
    security_policy: str


@cache
def build_review_page() -> ReviewPage:
    """Return the page, with the files in static/ inlined."""
    directory = files(__package__) / "static"
    html, style, *scripts = (
        (directory / name).read_text(encoding="utf-8")
        for name in ("review.html", "review.css", *_SCRIPT_NAMES)
    )
    script = "\n".join(scripts)
    html = html.replace("/* style */", style).replace("/* script */", script)
    policy = (
        f"default-src 'none'; script-src {_format_hash(script)}; style-src {_format_hash(style)}; "
        "connect-src 'self'; media-src 'self'; img-src data:; base-uri 'none'; "
        "form-action 'none'; frame-ancestors 'none'"
    )
    return ReviewPage(html.encode(), policy)


def _format_hash(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"
