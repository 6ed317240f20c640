"""Infers the headings, paragraphs and lists of plain text, and distinguishes prose from a list of facts."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

from headhunter_tf.data.text import NumberedLine
from headhunter_tf.retrieval.corpus.blocks import BULLET_MARKER, Block, Kind
from headhunter_tf.retrieval.corpus.formats.hyphens import remove_line_end_hyphens
from headhunter_tf.retrieval.corpus.sentences import has_sentence_end, split_sentences

LIST_MARKER = re.compile(r"\s*(?:[-*+–•·▪◦●○■‣\uf0b7\uf0a7]|(\d{1,3}[.)]|\(?[a-z]\)|\(\d{1,2}\)))\s+")

_INNER_SENTENCE_END = re.compile(r"[^\W\d_]{3}[.!?]['\"”’)]* +['\"“‘(]?[^\W\da-z]|\d\. +[A-Z]|[。！？](?=.)")
_UNDERLINE = re.compile(r"\s*([=~*_-])\1{2,}\s*")
_HASH_HEADING = re.compile(r"(#{1,6}) +(.+)")
_SECTION_NUMBER = re.compile(r"\d+((?:\.\d+)*)\.? ")
_OPEN_ENDING = re.compile(r"(,|\b(the|an?|of|and|or|than|that|its|their|never|must))$")
_FULL_LINE_RATIO = 0.8  # of the longest line; a line is full if the next word would have passed it
_MIN_WRAP_WIDTH = 50  # narrower text counts as wrapped only with an inner sentence end or an open ending
_MAX_LINES_PER_SENTENCE = 8
_MAX_SENTENCE_CHARS = 600  # on average
_MAX_HEADING_WORDS = 10
_MAX_HEADING_CHARS = 80
_MAX_RUN_LINES = 1_000  # bounds memory use on a file without blank lines
_MIN_PROSE_SHARE = 1 / 3
_MIN_PARAGRAPH_CHARS = 120  # of an unwrapped line, in a file of several lines without blank lines
_MIN_CAPITALIZED_SHARE = 3 / 4  # of the lines that follow an unterminated line, in a list of facts


def is_prose(sample_lines: Sequence[NumberedLine]) -> bool:
    """Returns whether the first lines of a file are running text, as opposed to one fact per line."""
    runs = [[line.strip() for _, line in run] for run in _iter_runs(sample_lines)]
    lines = [line for run in runs for line in run]
    if any(
        (line.endswith(":") and LIST_MARKER.match(following))
        or (_UNDERLINE.fullmatch(following) and is_label(line) and len(following) >= len(line))
        for line, following in itertools.pairwise(lines)
    ):
        return True
    # Without blank lines between them, short lines and lines of two sentences are still facts.
    min_inner_ends, min_chars = (
        (1, 0) if (len(runs) - 1) * 4 > len(lines) else (2, _MIN_PARAGRAPH_CHARS * (len(lines) > 1))
    )
    prose_chars = 0
    for run, next_run in itertools.zip_longest(runs, runs[1:]):
        is_complete = next_run is not None or len(run) < _MAX_LINES_PER_SENTENCE * 2
        if _is_wrapped(run, is_complete=is_complete) and not _is_fact_list(run, is_complete=is_complete):
            prose_chars += sum(map(len, run))
        else:
            prose_chars += sum(
                len(line) for line in run if len(line) >= min_chars and _count_inner_ends(line) >= min_inner_ends
            )
    heading_count = sum(len(run) == 1 and _is_heading(run[0], following) for run, following in itertools.pairwise(runs))
    has_sections = heading_count > 1 and all(has_sentence_end(run[-1]) for run in runs[:-1] if len(run) > 1)
    return has_sections or prose_chars > _MIN_PROSE_SHARE * sum(map(len, lines))


def parse_plain_text(lines: Iterable[NumberedLine]) -> Iterator[Block]:
    runs = itertools.chain(_iter_runs(lines), [[]])
    for run_index, (run, next_run) in enumerate(itertools.pairwise(runs)):
        if len(run) > 2 and _UNDERLINE.fullmatch(run[0][1]):  # an overline
            run = run[1:]
        (line_number, first_line), texts = run[0], [line.strip() for _, line in run]
        level = 1 if run_index == 0 else 2
        if match := _HASH_HEADING.fullmatch(first_line):
            yield Block(Kind.HEADING, match[2], line_number, level=len(match[1]))
            run = run[1:]
        elif len(run) > 1 and (match := _UNDERLINE.fullmatch(texts[1])) and not has_sentence_end(texts[0]):
            yield Block(Kind.HEADING, first_line, line_number, level=level + (level > 1 and match[1] != "="))
            run = run[2:]
        elif _starts_with_heading(texts, [line.strip() for _, line in next_run], is_first=run_index == 0):
            number = _SECTION_NUMBER.match(texts[0])
            yield Block(Kind.HEADING, first_line, line_number, level=2 + number[1].count(".") if number else level)
            run = run[1:]
        yield from _parse_run(run)


def get_list_marker(match: re.Match[str]) -> str:
    """Converts a match of `LIST_MARKER` to `Block.marker`."""
    return f"{match[1]} " if match[1] else BULLET_MARKER


def is_label(text: str) -> bool:
    """Returns whether `text` has the form of a heading: short, capitalized, and without final punctuation."""
    is_short = len(text.split()) <= _MAX_HEADING_WORDS and len(text) <= _MAX_HEADING_CHARS
    is_punctuated = has_sentence_end(text) or text.endswith((":", ",", ";"))
    return is_short and text[:1].isalnum() and not (text[0].islower() or is_punctuated)


def has_open_ending(line: str) -> bool:
    """Returns whether `line` ends with a word or comma that cannot end a sentence."""
    return bool(_OPEN_ENDING.search(line[-8:]))


def _count_inner_ends(line: str) -> int:
    return sum(1 for _ in split_sentences(line)) - 1


def _is_fact_list(lines: list[str], *, is_complete: bool) -> bool:
    """Facts of similar length resemble wrapped text, except in their capitalization and punctuation."""
    if sum(map(has_open_ending, lines[:-1])) * _MAX_LINES_PER_SENTENCE >= len(lines):
        return False
    inner_end_count = sum(map(_count_inner_ends, lines))
    breaks = [(has_sentence_end(line), following[0].islower()) for line, following in itertools.pairwise(lines)]
    capitalized_count, lowercase_count = breaks.count((False, False)), breaks.count((False, True))
    is_capitalized = capitalized_count >= _MIN_CAPITALIZED_SHARE * (capitalized_count + lowercase_count)
    if is_capitalized and capitalized_count > 2 * inner_end_count:
        return True
    is_unterminated = is_complete and not (has_sentence_end(lines[-1]) or lines[-1].endswith(":"))
    return breaks.count((True, True)) + lines[0][0].islower() + is_unterminated > inner_end_count


def _iter_runs(lines: Iterable[NumberedLine]) -> Iterator[list[NumberedLine]]:
    """Yields each sequence of non-blank lines."""
    run: list[NumberedLine] = []
    for line_number, line in lines:
        if line := line.rstrip():
            run.append((line_number, line))
        if run and (not line or len(run) > _MAX_RUN_LINES * (1 if has_sentence_end(line) else 2)):
            yield run
            run = []
    if run:
        yield run


def _starts_with_heading(run: list[str], next_run: list[str], *, is_first: bool) -> bool:
    if len(run) == 1:
        return bool(next_run) and _is_heading(run[0], next_run, needs_body=not is_first)
    if is_first and next_run and len(run) == 2 and not any(map(has_sentence_end, run)):
        return _is_heading(run[0], next_run, needs_body=False)  # a title above a subtitle
    is_separate = not (run[1][0].islower() or _is_full(run[0], run[1], max(map(len, run))))
    return is_separate and not LIST_MARKER.match(run[0]) and _is_heading(run[0], run[1:])


def _is_heading(line: str, body: list[str], *, needs_body: bool = True) -> bool:
    if not is_label(line) or ": " in line:
        return False
    if _SECTION_NUMBER.match(line) and LIST_MARKER.match(body[0]) and _SECTION_NUMBER.match(body[0]):
        return False  # consecutive items of a numbered list
    has_body = any(has_sentence_end(text) or text.endswith(":") or LIST_MARKER.match(text) for text in body)
    return has_body or line.isupper() or not needs_body


def _parse_run(run: list[NumberedLine]) -> Iterator[Block]:
    texts = [line.strip() for _, line in run]
    width = max((len(line) for _, line in run), default=0)
    is_wrapped = _is_wrapped(texts)
    is_terminated = bool(texts) and has_sentence_end(texts[-1])
    bullet_count = sum(bool(match and not match[1]) for match in map(LIST_MARKER.match, texts))
    starts: list[tuple[int, re.Match[str] | None]] = []  # the index and list marker of each block's first line
    for index, (_, line) in enumerate(run):
        marker = LIST_MARKER.match(line)
        if index:
            previous_line, open_marker = run[index - 1][1], starts[-1][1]
            is_full = _is_full(previous_line, texts[index], width)
            is_open = not (has_sentence_end(previous_line) or previous_line.endswith(":"))
            if marker and (marker[1] or bullet_count == 1) and not open_marker and is_wrapped and is_full and is_open:
                continue  # "no more than\n25. Further members" is one paragraph, as is one with a dash
            is_indented = open_marker and _get_indent(line) > _get_indent(open_marker.string)
            is_inside_sentence = is_wrapped or (is_full if open_marker else is_terminated)
            is_continuation = is_open and line.lstrip()[0].islower() and is_inside_sentence
            if not marker and (is_indented or is_continuation or (is_wrapped and is_full)):
                continue
        starts.append((index, marker))
    indents = sorted({_get_indent(marker.string) for _, marker in starts if marker})
    for (start, marker), (end, _) in itertools.pairwise([*starts, (len(run), None)]):
        text, line_number = remove_line_end_hyphens("\n".join(line for _, line in run[start:end])), run[start][0]
        if marker:
            level = indents.index(_get_indent(marker.string))
            yield Block(Kind.ITEM, text[marker.end() :], line_number, level=level, marker=get_list_marker(marker))
        else:
            yield Block(Kind.PARAGRAPH, text, line_number)


def _get_indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _is_full(line: str, next_line: str, width: int) -> bool:
    return len(line) + 1 + len(next_line.split(maxsplit=1)[0]) > _FULL_LINE_RATIO * width


def _is_wrapped(lines: list[str], *, is_complete: bool = True) -> bool:
    """Returns whether line breaks fall inside sentences. `is_complete` is false if `lines` may end mid-sentence."""
    if len(lines) < 2:
        return False
    width = max(map(len, lines))
    inner_end_count = sum(bool(_INNER_SENTENCE_END.search(line)) for line in lines)
    final_end_count = sum(has_sentence_end(line) or line.endswith(":") for line in lines)
    if (inner_end_count + final_end_count) * _MAX_SENTENCE_CHARS < sum(map(len, lines)):
        return False
    has_open_endings = any(map(has_open_ending, lines[:-1]))
    votes = 0
    for line, next_line in itertools.pairwise(lines):
        if has_sentence_end(line):
            votes -= next_line[0].islower()
        elif not (line.endswith(":") or (LIST_MARKER.match(next_line) and not inner_end_count)):
            is_full = _is_full(line, next_line, width) and (
                inner_end_count or has_open_endings or width >= _MIN_WRAP_WIDTH
            )
            if is_full or has_open_ending(line):
                is_continued = has_open_ending(line) or not next_line[0].isupper()
                votes += bool(inner_end_count or is_continued or len(lines) == 2)
            else:
                votes -= next_line[0].islower() or len(lines) > _MAX_LINES_PER_SENTENCE
    is_terminated = (
        not is_complete or inner_end_count or any(has_sentence_end(line) or line.endswith(":") for line in lines[1:])
    )
    return bool(is_terminated) and votes * _MAX_LINES_PER_SENTENCE >= len(lines)
