"""Data inside the page: JSON, compressed if there is much of it. scripts/data.js reads it back."""

import gzip
import json
from base64 import b64encode
from typing import Any

from markupsafe import Markup

# Up to this many characters, compressing would save little, and the file can be searched for what it holds.
_PLAIN = 1_000_000
# Higher levels take several times as long, and save a few percent.
_LEVEL = 6


def as_json(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False, allow_nan=False)


def embedded(name: str, text: str) -> Markup:
    """An element that holds a text of JSON."""
    if len(text) <= _PLAIN:
        kind, content = "application/json", text.replace("<", r"\u003c")  # which could end the element
    else:
        kind, content = "application/gzip", b64encode(gzip.compress(text.encode(), _LEVEL, mtime=0)).decode()
    return Markup(f'<script id="{name}" type="{kind}">{content}</script>')
