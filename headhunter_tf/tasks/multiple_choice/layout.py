"""Arranges tokenized questions (q), options (o) and facts (k) as packed batches, for training and serving alike.

    cross_encoder  a row per fact:      [CLS] q [SEP] o [SEP] k [SEP]
    shared_prefix  a row per option:    q [SEP] o [SEP]  [CLS] k1  [CLS] k2 ...
    concatenated   a row per option:    [CLS] q [SEP] o [SEP] k1 [SEP] k2 [SEP] ...
    bi_encoder     a row per question:  [CLS] q [SEP]
                   and one per option:  [CLS] o [SEP]  [CLS] k1 [SEP] ...

A trained head reads two texts, with `separator_count` separators between them. Both of its layouts have a row per fact,
and the row of an option without facts is `[CLS] q [SEP] o [SEP]`.

    fact_query_pair   [CLS] k [SEP] q o [SEP]
    query_fact_pair   [CLS] q o [SEP] k [SEP]

Besides the tensors in `modeling.packing`, a batch has `cls_indices` `[B, O, K]`: which of the R * C `[CLS]` tokens
represents each fact. K is 1 in `concatenated`. In `bi_encoder` the last axis is 2 + K: question, option and facts.
With a `stem_table`, a `bi_encoder` batch has `stem_ids` `[T]`, and the others have `exact_match_features` `[T]`.
"""

from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import tensorflow as tf

from headhunter_tf import limits
from headhunter_tf.modeling.packing import Batch
from headhunter_tf.tasks.multiple_choice.exact_match import FACT, OPTION, QUESTION, compute_exact_match_features
from headhunter_tf.tasks.multiple_choice.spans import TokenSpans

Integer: TypeAlias = int | tf.Tensor
_PAIR_LAYOUTS = ("fact_query_pair", "query_fact_pair")


class _Lengths(NamedTuple):
    """Token counts after truncation, and int32 masks."""

    question: tf.Tensor  # [B, O, 1]
    option: tf.Tensor  # [B, O, 1]
    facts: tf.Tensor  # [B, O, K]
    option_mask: tf.Tensor  # [B, O, 1]
    fact_mask: tf.Tensor  # [B, O, K]
    cls_mask: tf.Tensor  # [B, O, K]: `fact_mask`, and the first column of an option without facts

    @property
    def first_option_mask(self) -> tf.Tensor:
        return self.option_mask * tf.cast(tf.cumsum(self.option_mask, axis=1) == 1, tf.int32)


@dataclass(frozen=True)
class Layout:
    name: str
    cls_id: int
    sep_id: int
    question_tokens: int
    """The budget for `[CLS] q [SEP] o [SEP]`."""
    fact_tokens: int
    """The budget for `k [SEP]`."""
    max_positions: int
    stem_table: tf.Tensor | None = None
    separator_count: int = 1
    """At most 2, which the budgets allow for."""

    def create_batch(self, spans: TokenSpans) -> Batch:
        lengths = self._truncate_lengths(spans)
        # A long question loses its beginning, because the actual question follows its context.
        question_start = spans.starts[..., :1] + spans.lengths[..., :1] - lengths.question
        # [CLS] and [SEP] are appended to the ids, so that they are copied like any other span.
        ids = tf.concat([spans.ids, [self.cls_id, *[self.sep_id] * self.separator_count]], axis=0)
        spans = TokenSpans(ids, tf.concat([question_start, spans.starts[..., 1:]], axis=2), spans.lengths)
        create = self._create_bi_encoder_batch if self.name == "bi_encoder" else self._create_joint_batch
        create = self._create_pair_batch if self.name in _PAIR_LAYOUTS else create
        sep_start = tf.size(ids) - self.separator_count
        return create(spans, lengths, sep_start - 1, sep_start)

    def count_tokens(self, spans: TokenSpans) -> tf.Tensor:
        """Returns the number of tokens that each option adds to the batch: `[B, O]`."""
        lengths = self._truncate_lengths(spans)
        if self.name == "bi_encoder":
            prefix = lengths.first_option_mask * (lengths.question + 2) + lengths.option + 2 * lengths.option_mask
            return prefix[..., 0] + tf.reduce_sum(lengths.facts + 2 * lengths.fact_mask, axis=2)
        if self.name in _PAIR_LAYOUTS:
            row_lengths = lengths.question + lengths.option + lengths.facts + 2 + self.separator_count
            return tf.reduce_sum(row_lengths * lengths.cls_mask, axis=2)
        is_shared = self.name == "shared_prefix"
        row_count = lengths.option_mask
        if self.name == "cross_encoder":
            row_count = tf.reduce_sum(lengths.cls_mask, axis=2, keepdims=True)
        prefixes = row_count * (lengths.question + lengths.option + (2 if is_shared else 3))
        special_tokens = lengths.cls_mask if is_shared else lengths.fact_mask
        return prefixes[..., 0] + tf.reduce_sum(lengths.facts + special_tokens, axis=2)

    def count_truncated(self, spans: TokenSpans) -> tf.Tensor:
        """Returns the number of truncated questions (0 or 1), options and facts of each question: `[B, 3]`."""
        lengths = self._truncate_lengths(spans)
        is_truncated = spans.lengths > tf.concat([lengths.question, lengths.option, lengths.facts], axis=2)
        counts = tf.reduce_sum(tf.cast(is_truncated, tf.int32) * lengths.option_mask, axis=1)  # [B, 2 + K]
        return tf.stack([tf.minimum(counts[:, 0], 1), counts[:, 1], tf.reduce_sum(counts[:, 2:], axis=1)], axis=1)

    def _create_bi_encoder_batch(
        self, spans: TokenSpans, lengths: _Lengths, cls_start: tf.Tensor, sep_start: tf.Tensor
    ) -> Batch:
        def create_row(starts: tf.Tensor, text_lengths: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
            group_ids = tf.range(tf.shape(text_lengths)[2]) + 1
            return _merge_into_one_row(
                _create_segments(cls_start, mask, 0, QUESTION, group_ids),
                _create_segments(starts, text_lengths * mask, 1, QUESTION, group_ids),
                _create_segments(sep_start, mask, 1 + text_lengths, QUESTION, group_ids),
            )

        question_row = create_row(spans.starts[..., :1], lengths.question, lengths.first_option_mask)
        text_mask = tf.concat([lengths.option_mask, lengths.fact_mask], axis=2)
        option_row = create_row(spans.starts[..., 1:], tf.concat([lengths.option, lengths.facts], axis=2), text_mask)
        question_row = tf.pad(question_row, [[0, 0]] * 3 + [[0, tf.shape(option_row)[3] - 3], [0, 0]])
        batch = _pack_segments(spans.ids, tf.concat([question_row, option_row], axis=2), slice(0, None, 3))
        if self.stem_table is not None:
            batch["stem_ids"] = tf.gather(self.stem_table, batch["token_ids"])
        # All options refer to the one encoding of their question. An option without facts serves as its own first fact.
        question_cls, text_cls = tf.split(batch["cls_indices"], 2, axis=2)
        question_cls = tf.where(lengths.option_mask > 0, tf.reduce_max(question_cls, axis=[1, 2], keepdims=True), -1)
        fact_cls = tf.where(lengths.cls_mask > lengths.fact_mask, text_cls[..., :1], text_cls[..., 1:])
        return batch | {"cls_indices": tf.concat([question_cls, text_cls[..., :1], fact_cls], axis=2)}

    def _create_joint_batch(
        self, spans: TokenSpans, lengths: _Lengths, cls_start: tf.Tensor, sep_start: tf.Tensor
    ) -> Batch:
        row_mask = lengths.cls_mask if self.name == "cross_encoder" else lengths.option_mask
        prefix = [
            _create_segments(spans.starts[..., :1], lengths.question * row_mask, 1, QUESTION),
            _create_segments(sep_start, row_mask, 1 + lengths.question, QUESTION),
            _create_segments(spans.starts[..., 1:2], lengths.option * row_mask, 2 + lengths.question, OPTION),
            _create_segments(sep_start, row_mask, 2 + lengths.question + lengths.option, OPTION),
        ]
        fact_starts, fact_positions = spans.starts[..., 2:], 3 + lengths.question + lengths.option
        if self.name == "shared_prefix":
            # Every fact has the positions that it has in `cross_encoder`, so the order of facts cannot matter.
            group_ids = tf.range(tf.shape(lengths.facts)[2]) + 1
            cls = _create_segments(cls_start, lengths.cls_mask, 0, QUESTION, group_ids)
            facts = _create_segments(fact_starts, lengths.facts, fact_positions, FACT, group_ids)
            segments, cls_segments = [*prefix, _merge_into_one_row(cls, facts)], slice(4, None, 2)
        else:
            if self.name == "concatenated":
                fact_positions += tf.cumsum(lengths.facts + lengths.fact_mask, axis=2, exclusive=True)
            suffix = [
                _create_segments(fact_starts, lengths.facts, fact_positions, FACT),
                _create_segments(sep_start, lengths.fact_mask, fact_positions + lengths.facts, OPTION),
            ]
            suffix = [_merge_into_one_row(*suffix)] if self.name == "concatenated" else suffix
            segments, cls_segments = [_create_segments(cls_start, row_mask, 0, QUESTION), *prefix, *suffix], slice(0, 1)
        return _pack_segments(spans.ids, tf.concat(segments, axis=3), cls_segments, self.stem_table)

    def _create_pair_batch(
        self, spans: TokenSpans, lengths: _Lengths, cls_start: tf.Tensor, sep_start: tf.Tensor
    ) -> Batch:
        row_mask, fact_mask = lengths.cls_mask, lengths.fact_mask
        closed_book_mask, is_fact_first = row_mask - fact_mask, self.name == "fact_query_pair"
        query_type = fact_mask * int(is_fact_first)
        # Each part is a start, a length and a type id. A part that a row lacks has length 0.
        query = [
            (spans.starts[..., :1], lengths.question * row_mask, query_type),
            (sep_start, self.separator_count * closed_book_mask, 0),
            (spans.starts[..., 1:2], lengths.option * row_mask, query_type + closed_book_mask),
        ]
        fact = (spans.starts[..., 2:], lengths.facts, int(not is_fact_first))
        separator = (sep_start, self.separator_count * fact_mask, 0)
        texts = [fact, separator, *query] if is_fact_first else [*query, separator, fact]
        segments, position = [], tf.zeros_like(row_mask)
        for start, length, type_id in [(cls_start, row_mask, 0), *texts, (sep_start, row_mask, 1)]:
            segments.append(_create_segments(start, length, position, type_id))
            position += length
        return _pack_segments(spans.ids, tf.concat(segments, axis=3), slice(0, 1))

    def _truncate_lengths(self, spans: TokenSpans) -> _Lengths:
        mask = tf.cast(spans.lengths >= 0, tf.int32)
        option_mask = mask[..., 1:2]
        fact_mask = mask[..., 2:] * option_mask
        lengths = tf.maximum(spans.lengths, 0) * option_mask
        budget = self.question_tokens - 3
        # The question is truncated first, down to a quarter of the budget.
        option = tf.minimum(lengths[..., 1:2], budget - tf.minimum(lengths[..., :1], budget // 4))
        question = tf.minimum(lengths[..., :1], budget - option)
        facts = tf.minimum(lengths[..., 2:], self.fact_tokens - 1)
        if self.name in ("shared_prefix", "bi_encoder"):
            # Attention's memory is quadratic in the row length.
            fact_count = tf.maximum(tf.reduce_sum(fact_mask, axis=2, keepdims=True), 1)
            special_tokens = 1 if self.name == "shared_prefix" else 2
            fact_budget = (limits.MAX_ROW_TOKENS - 2 - question - option) // fact_count - special_tokens
            facts = tf.minimum(facts, tf.maximum(fact_budget, 1))
        if self.name == "concatenated":
            remaining = self.max_positions - 3 - question - option - tf.cumsum(facts + fact_mask, 2, exclusive=True)
            fact_mask *= tf.cast(remaining > 1, tf.int32)
            facts = tf.minimum(facts, remaining - 1) * fact_mask
        has_no_facts = option_mask - tf.reduce_max(fact_mask, axis=2, keepdims=True)
        cls_mask = fact_mask + has_no_facts * tf.one_hot(0, tf.shape(facts)[2], dtype=tf.int32)
        return _Lengths(question, option, facts, option_mask, fact_mask, cls_mask)


def _create_segments(
    start: Integer, length: tf.Tensor, position: Integer, role: Integer, group_id: Integer = 0
) -> tf.Tensor:
    """Describes one segment in each row, `length` ids copied from `start`, as `[B, O, rows, 1, 5]`."""
    zeros = tf.zeros_like(length)
    return tf.stack([length, start + zeros, position + zeros, role + zeros, group_id + zeros], axis=3)[:, :, :, None]


def _merge_into_one_row(*segments: tf.Tensor) -> tf.Tensor:
    """Interleaves `segments` with one row per fact into one row per option: `[B, O, 1, K * len(segments), 5]`."""
    merged = tf.concat(segments, axis=3)
    shape = tf.shape(merged)
    return tf.reshape(merged, [shape[0], shape[1], 1, shape[2] * shape[3], 5])


def _pack_segments(
    ids: tf.Tensor, segments: tf.Tensor, cls_segments: slice, stem_table: tf.Tensor | None = None
) -> Batch:
    """Converts `segments` `[B, O, rows, S, 5]` to a batch without empty rows. `cls_segments` indexes S."""
    shape = tf.shape(segments)
    segments = tf.reshape(segments, [-1, shape[3], 5])
    lengths = segments[..., 0]
    row_lengths = tf.reduce_sum(lengths, axis=1)
    nonempty_rows = tf.where(row_lengths > 0)[:, 0]

    offsets = tf.ragged.range(tf.reshape(lengths, [-1]))
    token_fields = tf.gather(tf.reshape(segments, [-1, 5]), offsets.value_rowids())  # [T, 5]
    _, starts, positions, roles, group_ids = tf.unstack(token_fields, axis=1)
    group_ids = tf.RaggedTensor.from_row_lengths(group_ids, tf.gather(row_lengths, nonempty_rows), validate=False)

    cls_mask = lengths[:, cls_segments] > 0  # [B * O * rows, C]
    cls_positions = tf.where(cls_mask, tf.cumsum(lengths, axis=1, exclusive=True)[:, cls_segments], -1)
    cls_count = tf.shape(cls_positions)[1]
    row_indices = tf.cumsum(tf.cast(row_lengths > 0, tf.int32), exclusive=True)
    cls_indices = tf.where(cls_mask, row_indices[:, None] * cls_count + tf.range(cls_count), -1)
    batch = {
        "token_ids": tf.gather(ids, starts + offsets.values),
        "type_ids": tf.minimum(roles, 1),
        "positions": positions + offsets.values,
        "attention_group_ids": group_ids.to_tensor(-1),
        "cls_positions": tf.gather(cls_positions, nonempty_rows),
        "cls_indices": tf.reshape(cls_indices, [shape[0], shape[1], shape[2] * cls_count]),
    }
    if stem_table is not None:
        stem_ids = tf.gather(stem_table, batch["token_ids"])
        batch["exact_match_features"] = compute_exact_match_features(stem_ids, group_ids.value_rowids(), roles)
    return batch
