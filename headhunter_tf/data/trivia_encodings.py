"""Decodes the text of Open Trivia DB's API, whose `encode` parameter selects HTML entities, url3986 or base64."""

import base64
import html
import re
import urllib.parse
from collections.abc import Mapping
from typing import Any

from headhunter_tf.errors import HeadhunterError

_BASE64_TYPES = ("bXVsdGlwbGU=", "Ym9vbGVhbg==")  # "multiple" and "boolean"
_URL_ENCODED_QUESTION = re.compile(r"(?=.*%20)(?:[\w.~-]|%[0-9A-F]{2})++", re.ASCII)


def decode_trivia_text(text: str, record: Mapping[str, Any]) -> str:
    """Decodes `text`, a value of `record`. The response does not name its encoding, so `record` must show it."""
    try:
        if record.get("type") in _BASE64_TYPES:
            return base64.b64decode(text, validate=True).decode().strip()
        if _URL_ENCODED_QUESTION.fullmatch(str(record.get("question"))):
            return urllib.parse.unquote(text, errors="strict").strip()
    except ValueError as error:
        raise HeadhunterError(f"cannot decode {text[:80]!r}: {error}") from error
    return html.unescape(text)
