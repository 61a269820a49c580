"""The hash of JSON data."""

import hashlib
import json
from typing import Any


def hash_json(data: Any) -> str:
    """Return the SHA-256 of `data` in hexadecimal, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()
