"""Parses the signature's strings into options in a canonical order, question types, passages and lines."""

from typing import NamedTuple

import tensorflow as tf

from headhunter_tf.modeling.serving import is_blank
from headhunter_tf.tasks.multiple_choice.pretrained import signature
from headhunter_tf.tasks.multiple_choice.spans import split_inputs

MAX_LINES = 256
AFFIRMATIVE_OPTION, _NEGATIVE_OPTION = r"(?i)\W*(true|yes)\W*", r"(?i)\W*(false|no)\W*"
_SORT_KEY_BYTES = 7
_MAX_REFERENCE_BYTES = 128


class Options(NamedTuple):
    """Sorted by text, so that nothing downstream can depend on the order of the request."""

    texts: tf.Tensor  # [B, O]; "" is padding
    sorted_indices: tf.Tensor  # [B, O]: the sorted index of each option of the request
    reference_mask: tf.Tensor  # [B, O, O]: at [b, i, j], whether option i is or includes the literal option j
    is_literal: tf.Tensor  # [B, O]: not padding, and no reference to other options
    is_binary: tf.Tensor  # [B]: true/false or yes/no
    has_references: tf.Tensor  # [B]
    mean_word_count: tf.Tensor  # [B, 1]


class Passages(NamedTuple):
    """The S lines of each question's passages."""

    lines: tf.Tensor  # [B, S]; "" is padding
    is_heading: tf.Tensor  # [B, S]
    headings: tf.Tensor  # [B, S]: the heading line of each line's passage, or ""
    line_numbers: tf.Tensor  # [B, S], within the passage
    fact_indices: tf.Tensor  # [B, S]: retrieval rank * O + sorted option index of the line's passage; -1 is padding
    fact_count: tf.Tensor  # K
    is_truncated: tf.Tensor  # [B]


def parse_inputs(options: tf.Tensor, facts: tf.Tensor) -> tuple[Options, Passages]:
    """Takes the valid rows of a request, of which there must be at least one."""
    ragged_options, ragged_facts = split_inputs(options, facts)
    texts = ragged_options.to_tensor("")
    fact_count = tf.maximum(tf.cast(tf.reduce_max(ragged_facts.values.row_lengths()), tf.int32), 1)
    facts = ragged_facts.to_tensor("", shape=tf.concat([tf.shape(texts), [fact_count]], axis=0))
    parsed_options = _parse_options(texts)
    return parsed_options, _parse_passages(facts, parsed_options.sorted_indices)


def _parse_options(texts: tf.Tensor) -> Options:
    is_present, indices = texts != "", tf.range(tf.shape(texts)[1])

    def match_options(pattern: str) -> tf.Tensor:
        return tf.strings.regex_full_match(texts, pattern)

    is_all, is_none = (
        match_options(rf"(?i){text}\.?") for text in (signature.ALL_OF_THE_ABOVE, signature.NONE_OF_THE_ABOVE)
    )
    is_list = match_options(f"{signature.OPTION_LIST_PREFIX}[A-Z](, [A-Z])+")
    is_reference = is_all | is_none | is_list
    is_literal = is_present & ~(is_reference & tf.reduce_any(is_present & ~is_reference, axis=1, keepdims=True))
    option_bytes = tf.cast(tf.io.decode_raw(texts, tf.uint8, fixed_length=_MAX_REFERENCE_BYTES), tf.int32)
    is_listed = tf.reduce_any(option_bytes[..., None] == ord("A") + indices, axis=2) & (indices < 26)
    is_same = indices[:, None] == indices
    reference_mask = tf.where(is_literal[..., None], is_same, is_all[..., None] | (is_list[..., None] & is_listed))

    # TensorFlow cannot sort strings, so the keys are the first bytes and then a hash. Padding sorts last.
    prefixes = tf.io.decode_raw(tf.strings.lower(texts, "utf-8"), tf.uint8, fixed_length=_SORT_KEY_BYTES)
    prefix_keys = tf.reduce_sum(tf.cast(prefixes, tf.int64) * 256 ** tf.range(_SORT_KEY_BYTES, dtype=tf.int64)[::-1], 2)
    is_before = indices < indices[:, None]  # At [b, i, j], whether option j sorts before option i.
    hashes = tf.strings.to_hash_bucket_fast(texts, 2**62)
    for keys in (hashes, tf.where(is_present, prefix_keys, tf.int64.max)):
        is_before = (keys[:, None] < keys[..., None]) | ((keys[:, None] == keys[..., None]) & is_before)
    sorted_indices = tf.reduce_sum(tf.cast(is_before, tf.int32), axis=2)
    order = tf.argsort(sorted_indices)

    reference_mask = tf.gather(
        tf.gather(reference_mask & is_literal[:, None], order, batch_dims=1), order, axis=2, batch_dims=1
    )
    option_counts = tf.math.count_nonzero(is_present, axis=1)
    word_counts = tf.strings.split(tf.strings.reduce_join(texts, axis=1, separator=" ")).row_lengths()
    is_binary = option_counts == 2
    is_binary &= tf.reduce_any(match_options(AFFIRMATIVE_OPTION), 1) & tf.reduce_any(match_options(_NEGATIVE_OPTION), 1)
    mean_word_count = (word_counts / option_counts)[:, None]
    has_references = tf.reduce_any(is_present & ~is_literal, axis=1)
    texts, is_literal = (tf.gather(values, order, batch_dims=1) for values in (texts, is_literal))
    return Options(texts, sorted_indices, reference_mask, is_literal, is_binary, has_references, mean_word_count)


def _parse_passages(facts: tf.Tensor, sorted_indices: tf.Tensor) -> Passages:
    """Orders the distinct `facts` `[B, O, K]` by retrieval rank, and then by sorted option."""
    shape = tf.shape(facts)
    facts = tf.reshape(tf.transpose(tf.gather(facts, tf.argsort(sorted_indices), batch_dims=1), [0, 2, 1]), [-1])
    indices = tf.range(tf.size(facts))
    row_ids = indices // (shape[1] * shape[2])
    distinct, distinct_ids = tf.unique(tf.strings.as_string(row_ids) + " " + facts)
    first_indices = tf.math.unsorted_segment_min(indices, distinct_ids, tf.size(distinct))
    kept_fact_indices = tf.boolean_mask(first_indices, ~is_blank(tf.gather(facts, first_indices)))

    lines = tf.strings.split(tf.gather(facts, kept_fact_indices), signature.LINE_SEPARATOR, maxsplit=MAX_LINES)
    passage_ids, line_counts = lines.value_rowids(), lines.row_lengths()
    line_numbers = tf.cast(tf.ragged.range(line_counts).values, tf.int32)
    has_heading = tf.gather(line_counts > 1, passage_ids)
    headings = tf.where(has_heading, tf.gather(lines.values, tf.gather(lines.row_starts(), passage_ids)), "")
    line_rows = tf.gather(tf.gather(row_ids, kept_fact_indices), passage_ids)
    rows = tf.RaggedTensor.from_value_rowids(lines.values, line_rows, shape[0], validate=False)
    width = tf.clip_by_value(tf.reduce_max(rows.row_lengths()), 1, MAX_LINES)

    def pad_rows(values: tf.Tensor, padding: object) -> tf.Tensor:
        return rows.with_values(values).to_tensor(padding, shape=tf.stack([shape[0], width]))

    return Passages(
        pad_rows(lines.values, ""),
        pad_rows(has_heading & (line_numbers == 0), False),
        pad_rows(headings, ""),
        pad_rows(line_numbers, 0),
        pad_rows(tf.gather(kept_fact_indices, passage_ids) % (shape[1] * shape[2]), -1),
        shape[2],
        rows.row_lengths() > MAX_LINES,
    )
