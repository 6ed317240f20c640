"""Reads the multiple-choice, missing-word and true/false questions of Moodle's GIFT format."""

import html
import re
from collections.abc import Iterable, Iterator
from typing import Any

from headhunter_tf.data.answer_keys import create_multiple_answers_error
from headhunter_tf.data.checks import locate_errors
from headhunter_tf.data.text import MAX_LINE_CHARS, NumberedLine, read_lines
from headhunter_tf.errors import HeadhunterError

_TEXT_FORMAT_TAG = re.compile(r"\s*\[(html|moodle|markdown|plain)\]")

# While a question is parsed, each escape sequence is a lone surrogate, which cannot occur in decoded text.
_ESCAPED_CHARS = "~=#{}:\\n"
_ESCAPE = re.compile(rf"\\([{re.escape(_ESCAPED_CHARS)}])")
_UNESCAPE_TABLE = {0xD800 + index: char.replace("n", "\n") for index, char in enumerate(_ESCAPED_CHARS)}
_QUESTION = re.compile(r"(?>::(.*?)::)?+([^{}]*+)\{([^{}]*+)\}([^{}]*+)", re.DOTALL)
_ANSWER_BLOCK_START = re.compile(r"\{\s*(?:[=~#]|\[(?:html|moodle|markdown|plain)\]|(?:T|F|TRUE|FALSE)\s*[}#])", re.I)
_CHOICE = re.compile(r"([=~])\s*(?:%(-?[0-9]{1,3}(?:\.[0-9]+)?)%)?([^=~#]*)[^=~]*")
_HTML_TAG = re.compile(r"</?([a-zA-Z][a-zA-Z0-9]*+)[^<>]*+>")
_HTML_TAG_TEXT = {"sup": "^", "p": " ", "br": " ", "div": " ", "li": " ", "td": " "}
_TRUE_FALSE_INDICES = {"T": 0, "TRUE": 0, "F": 1, "FALSE": 1}
_UNSUPPORTED_HINT = "Only GIFT's multiple-choice and true/false questions are supported; remove the others."


def is_gift(lines: Iterable[str]) -> bool:
    return _ANSWER_BLOCK_START.search("\n".join(lines)) is not None


def read_gift_records(path: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yields (first line number, record) for each question."""
    category = ""
    for line_number, block in _iter_blocks(path):
        if block.startswith("$CATEGORY:"):
            category = _unescape_text(block.removeprefix("$CATEGORY:"), is_html=False)
            continue
        with locate_errors(path, line_number):
            record = _parse_question(block)
        yield line_number, record | {"category": category}


def _iter_blocks(path: str) -> Iterator[NumberedLine]:
    """Yields the text between blank lines outside braces, without comments and with escapes masked."""
    lines: list[str] = []
    start_line = brace_depth = char_count = 0
    for line_number, raw_line in read_lines(path):
        line = _ESCAPE.sub(lambda match: chr(0xD800 + _ESCAPED_CHARS.index(match[1])), raw_line.strip())
        if line.startswith("$CATEGORY:") and not lines:
            yield line_number, line
        elif line and not line.startswith("//"):
            start_line = start_line if lines else line_number
            lines.append(line)
            brace_depth += line.count("{") - line.count("}")
            if (char_count := char_count + len(line)) > MAX_LINE_CHARS:
                cause = f"the question is longer than {MAX_LINE_CHARS:,} characters"
                raise HeadhunterError(cause, file=path, line=start_line)
        elif not line and lines and brace_depth <= 0:
            yield start_line, " ".join(lines)
            lines, brace_depth, char_count = [], 0, 0
    if lines:
        yield start_line, " ".join(lines)


def _parse_question(block: str) -> dict[str, Any]:
    if not (match := _QUESTION.fullmatch(block)):
        hint = r"Separate GIFT questions with a blank line, and write a literal brace as \{ or \}."
        raise HeadhunterError("the question does not have exactly one {...} block of answers", hint=hint)
    title, prefix, answer_block, suffix = match.groups("")
    is_html = bool((tag := _TEXT_FORMAT_TAG.match(prefix)) and tag[1] == "html")
    has_blank = bool(_unescape_text(suffix, is_html))
    text = _unescape_text(f"{prefix}_____{suffix}" if has_blank else prefix, is_html)
    options, answer_index = _parse_answers(answer_block.partition("####")[0].strip(), is_html)
    title = _unescape_text(title, is_html=False)
    return {"question": text or title, "options": options, "answer_index": answer_index, "title": title}


def _parse_answers(block: str, is_html: bool) -> tuple[list[str], int]:
    """Returns the option texts and the index of the correct one."""
    if (truth_value := block.partition("#")[0].strip().upper()) in _TRUE_FALSE_INDICES:
        return ["True", "False"], _TRUE_FALSE_INDICES[truth_value]
    if "~" not in block or not block.startswith(("=", "~")):
        question_type = "a numerical" if block.startswith("#") else "a matching" if "->" in block else "a short-answer"
        raise HeadhunterError(f"this is {question_type if block else 'an essay'} question", hint=_UNSUPPORTED_HINT)
    choices = _CHOICE.findall(block)
    texts = [_unescape_text(text, is_html) for _, _, text in choices]
    weights = [float(weight) if weight else 100.0 * (marker == "=") for marker, weight, _ in choices]
    # Partial credit beside a fully correct option marks a distractor; without one, all weighted options are correct.
    indices = [index for index, weight in enumerate(weights) if weight >= 100]
    indices = indices or [index for index, weight in enumerate(weights) if weight > 0]
    if len(indices) > 1:
        error = create_multiple_answers_error([texts[index] for index in indices])
        raise HeadhunterError(error.cause, hint=rf"{error.hint} Write a literal = as \=.")
    if not indices:
        raise HeadhunterError("no option is marked as correct", hint="Start the correct option with =.")
    return texts, indices[0]


def _unescape_text(text: str, is_html: bool) -> str:
    if tag := _TEXT_FORMAT_TAG.match(text):
        text, is_html = text[tag.end() :], tag[1] == "html"
    text = text.translate(_UNESCAPE_TABLE)
    if is_html:
        text = _HTML_TAG.sub(lambda match: _HTML_TAG_TEXT.get(match[1].lower(), ""), text.replace("</sup>", ""))
        text = " ".join(html.unescape(text).split())
    return text.strip()
