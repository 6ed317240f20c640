"""Builds the prompts and targets for each type of question. The wording follows FLAN's training templates.

    choice        Read ... PASSAGES Question: Q Options: (A) x (B) y Answer:   targets: each letter
                  Read ... PASSAGES Question: Q Answer:                        targets: each short option's text
    binary        PASSAGES Based on the paragraph above can we conclude that "Q"? ...   targets: Yes, No, It
    verification  PASSAGES Question: "Q" Response: "x" Does the response correctly ...  targets: yes, no

The target "It" is the first token of "It's impossible to say". A question with an option such as "all of the above" has
a verification prompt for each literal option. Any other question has one prompt; the two endings of a choice prompt
share one encoder pass.
"""

import string
from typing import NamedTuple

import tensorflow as tf

from headhunter_tf.tasks.multiple_choice.pretrained.inputs import Options, Passages
from headhunter_tf.tasks.multiple_choice.pretrained.sequence_scorer import (
    PREFIX,
    PRIMARY_SUFFIX,
    SECONDARY_SUFFIX,
    Segments,
)
from headhunter_tf.tasks.multiple_choice.pretrained.signature import NEGATION_PATTERN, TABLE_ROW_PATTERN
from headhunter_tf.tokenization.tokenizer import Tokenizer

MAX_PASSAGE_TOKENS = 1024
MAX_QUESTION_TOKENS = 512
MAX_OPTION_TOKENS = 1024
"""For all options together. Each gets an equal share."""
LETTERS = string.ascii_uppercase
FIRST_LINE_INDEX = 1
LABEL_TARGET_COUNT = 3
"""The targets of a prompt are this many labels such as "yes", then O option texts, then O letters."""

_INSTRUCTION_WORD = r"\b(is|it|this|the|following|statement|claim|sentence|say|state|decide|whether|answer|mark|as)\s+"
_INSTRUCTION = rf"({_INSTRUCTION_WORD})*\(?\b(true\s*(or|/)\s*false|t/f|yes\s*(or|/)\s*no)\b\)?"
_LEADING_OR_TRAILING_INSTRUCTION = rf"(?i)^{_INSTRUCTION}(\s*[:?.,–-]| that\b)?|[\s,;:–-]*{_INSTRUCTION}\W*$"

_LETTER_ONLY_WORD_COUNT = 5
_READING_INSTRUCTION = "Read the article and answer the question. Article:"

# The prompt types, which index the three tables below.
_CHOICE, _BINARY, _VERIFICATION = range(3)
_QUESTION_PREFIXES = ("Question:", "Based on the paragraph above can we conclude that", "Question:")
_PROMPT_ENDINGS = (
    "Answer:",
    "OPTIONS: - Yes - It's impossible to say - No",
    "Does the response correctly answer the question? OPTIONS: - yes - no",
)
_LABEL_TARGETS = (("", "", ""), ("Yes", "No", "It"), ("yes", "no", ""))


class Prompts(NamedTuple):
    indices: tf.Tensor  # [N, 2]: the question of each prompt, and the option that it verifies or 0
    inputs: Segments  # `Passages.lines` start at `FIRST_LINE_INDEX`.
    targets: Segments
    is_truncated: tf.Tensor  # [N]


class _SegmentSpec(NamedTuple):
    """Consecutive texts of each prompt. The other fields broadcast to the shape of `texts`, where "" is omitted."""

    texts: tf.Tensor
    branch: tf.Tensor | int
    has_eos: bool = False
    token_limit: tf.Tensor | int = MAX_QUESTION_TOKENS


def create_prompts(tokenizer: Tokenizer, question: tf.Tensor, options: Options, passages: Passages) -> Prompts:
    option_indices = tf.range(tf.shape(options.texts)[1])
    has_prompt = tf.where(options.has_references[:, None], options.is_literal, option_indices == 0)
    indices = tf.cast(tf.where(has_prompt), tf.int32)
    rows = indices[:, 0]
    types = tf.where(options.has_references, _VERIFICATION, tf.where(options.is_binary, _BINARY, _CHOICE))
    types, question = tf.gather(types, rows)[:, None], tf.gather(question, rows)[:, None]  # [N, 1]
    texts, lines = tf.gather(options.texts, rows), tf.gather(format_lines(passages), rows)
    is_choice, is_verification = types == _CHOICE, types == _VERIFICATION
    option_counts = tf.reduce_sum(tf.cast(texts != "", tf.int32), axis=1, keepdims=True)
    lists_options = is_choice & (option_counts <= len(LETTERS))
    # T5 cannot generate the option that is NOT true without the options, and seldom generates a long one exactly.
    is_letter_only = tf.gather(options.mean_word_count >= _LETTER_ONLY_WORD_COUNT, rows)
    is_letter_only |= tf.strings.regex_full_match(question, NEGATION_PATTERN)
    scores_texts = is_choice & ~(lists_options & is_letter_only)
    is_listed = lists_options & (texts != "")
    letters = "(" + tf.gather(list(LETTERS), option_indices % len(LETTERS))

    quoted_question = tf.where(is_verification, '"' + question + '"', '"' + extract_statement(question) + '"?')
    responses = tf.where(is_verification & (option_indices == indices[:, 1:]), '"' + texts + '"', "")
    line_count, option_limit = tf.shape(lines)[1], MAX_OPTION_TOKENS // option_counts
    inputs, input_limits = _tokenize_segments(
        tokenizer,
        _SegmentSpec(tf.where(is_choice & (lines[:, :1] != ""), _READING_INSTRUCTION, ""), PREFIX),
        _SegmentSpec(lines, PREFIX, token_limit=MAX_PASSAGE_TOKENS),
        _SegmentSpec(tf.gather(_QUESTION_PREFIXES, types), PREFIX),
        _SegmentSpec(tf.where(is_choice, question, quoted_question), PREFIX),
        _SegmentSpec(tf.where(lists_options, "Options:", tf.where(is_verification, "Response:", "")), PRIMARY_SUFFIX),
        _SegmentSpec(tf.where(is_listed, letters + ") " + texts, responses), PRIMARY_SUFFIX, token_limit=option_limit),
        _SegmentSpec(tf.gather(_PROMPT_ENDINGS, types), PRIMARY_SUFFIX, has_eos=True),
        _SegmentSpec(tf.where(lists_options & scores_texts, "Answer:", ""), SECONDARY_SUFFIX, has_eos=True),
    )
    line_indices = tf.range(tf.shape(inputs.lengths)[1]) - FIRST_LINE_INDEX
    # The lines share one budget. `question` is left-truncated, because any context comes first in it.
    line_lengths = tf.where((line_indices >= 0) & (line_indices < line_count), inputs.lengths, 0)
    input_limits -= tf.where(line_lengths > 0, tf.cumsum(line_lengths, axis=1, exclusive=True), 0)
    lengths = tf.clip_by_value(input_limits, 0, inputs.lengths)
    starts = inputs.starts + tf.where(line_indices == line_count + 1, inputs.lengths - lengths, 0)

    text_branch = tf.where(lists_options, SECONDARY_SUFFIX, PRIMARY_SUFFIX)
    targets, target_limits = _tokenize_segments(
        tokenizer,
        _SegmentSpec(tf.gather(_LABEL_TARGETS, types[:, 0]), PRIMARY_SUFFIX),
        _SegmentSpec(tf.where(scores_texts, texts, ""), text_branch, has_eos=True, token_limit=option_limit),
        _SegmentSpec(tf.where(is_listed, letters, ""), PRIMARY_SUFFIX),
    )
    is_truncated = tf.reduce_any(lengths < inputs.lengths, 1) | tf.reduce_any(target_limits < targets.lengths, 1)
    targets = targets._replace(lengths=tf.minimum(targets.lengths, target_limits))
    return Prompts(indices, inputs._replace(starts=starts, lengths=lengths), targets, is_truncated)


def extract_statement(question: tf.Tensor) -> tf.Tensor:
    """Removes an instruction such as "True or false:", and enclosing quotation marks."""
    statement = tf.strings.regex_replace(question, _LEADING_OR_TRAILING_INSTRUCTION, "")
    statement = tf.strings.regex_replace(statement, '^[ "]+|[ "]+$', "")
    return tf.where(statement == "", question, statement)


def format_lines(passages: Passages) -> tf.Tensor:
    """T5 has no line break, so each line gets closing punctuation, and a table row becomes a sentence."""
    rows = "For " + passages.lines
    for pattern, replacement in [("^([^:;]*): ", r"\1 "), (": ", " is "), ("; ", ", ")]:
        rows = tf.strings.regex_replace(rows, pattern, replacement)
    lines = tf.where(tf.strings.regex_full_match(passages.lines, TABLE_ROW_PATTERN), rows, passages.lines)
    closed_lines = tf.strings.regex_replace(lines, r"[\pL\pN%]$", r"\0.")
    return tf.where(passages.is_heading & (lines != ""), lines + ":", closed_lines)


def _tokenize_segments(tokenizer: Tokenizer, *specs: _SegmentSpec) -> tuple[Segments, tf.Tensor]:
    """Returns the concatenated segments, and the token limit of each text."""
    broadcast_specs = [[tf.broadcast_to(field, tf.shape(spec.texts)) for field in spec] for spec in specs]
    texts, branches, has_eos, limits = (tf.concat(fields, axis=1) for fields in zip(*broadcast_specs, strict=True))
    return Segments.tokenize_texts(tokenizer, texts, has_eos, branches), limits
