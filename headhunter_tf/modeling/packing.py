"""Packed sequences: dense layers see the T tokens of a batch without padding, and attention sees R padded rows.

A packed batch holds int32 tensors in which -1 is padding. A row has at most L tokens, C of them `[CLS]`.

    token_ids, type_ids, positions  [T]     the rows, concatenated
    attention_group_ids             [R, L]  0 for a token that attends to, and is visible to, its whole row;
                                            tokens of two different positive groups are masked from each other
    cls_positions                   [R, C]  the column of each `[CLS]`
"""

from typing import NamedTuple

import tensorflow as tf

Batch = dict[str, tf.Tensor]

MASK_VALUE = -1e4
"""Low enough for a softmax weight of exactly zero, and within the range of float16."""


class AttentionPattern(NamedTuple):
    """Indices between the packed tokens and the rows. A of the T tokens are queries, at most Q in a row."""

    query_tokens: tf.Tensor | None  # [A], into T; None if all tokens are queries
    query_rows: tf.Tensor  # [R, Q], into A
    key_rows: tf.Tensor  # [R, L], into T
    bias: tf.Tensor  # [R, 1 or heads, Q, L]
    output_indices: tf.Tensor  # [A], into R * Q


def create_full_pattern(batch: Batch) -> AttentionPattern:
    group_ids = batch["attention_group_ids"]
    rows = get_row_indices(group_ids)
    output_indices = pack_values(batch, tf.range(tf.size(group_ids)))
    return AttentionPattern(None, rows, rows, _compute_bias(group_ids, group_ids), output_indices)


def create_cls_pattern(batch: Batch) -> AttentionPattern:
    """Uses only `[CLS]` tokens as queries, for a last layer whose other outputs are not needed."""
    group_ids, cls_positions = batch["attention_group_ids"], tf.maximum(batch["cls_positions"], 0)
    rows = get_row_indices(group_ids)
    query_tokens = tf.reshape(tf.gather(rows, cls_positions, batch_dims=1), [-1])
    indices = tf.range(tf.size(query_tokens))
    bias = _compute_bias(tf.gather(group_ids, cls_positions, batch_dims=1), group_ids)
    return AttentionPattern(query_tokens, tf.reshape(indices, tf.shape(cls_positions)), rows, bias, indices)


def pack_values(batch: Batch, values: tf.Tensor) -> tf.Tensor:
    """Converts `values` with R * L elements to `[T]`, with 0 for padding tokens."""
    group_ids = batch["attention_group_ids"]
    token_indices = tf.reshape(tf.where(group_ids >= 0, get_row_indices(group_ids), -1), [-1])
    # Unlike a boolean mask, a segment sum has a static shape.
    return tf.math.unsorted_segment_sum(tf.reshape(values, [-1]), token_indices, tf.size(batch["token_ids"]))


def get_row_indices(group_ids: tf.Tensor) -> tf.Tensor:
    """Returns the packed index of each token of the rows: `[R, L]`. Padding repeats the preceding token."""
    token_mask = tf.reshape(tf.cast(group_ids >= 0, tf.int32), [-1])
    return tf.reshape(tf.cumsum(token_mask) - 1, tf.shape(group_ids))


def _compute_bias(query_groups: tf.Tensor, key_groups: tf.Tensor) -> tf.Tensor:
    query_groups, key_groups = query_groups[:, None, :, None], key_groups[:, None, None, :]
    is_visible = (key_groups == 0) | ((key_groups > 0) & ((query_groups == 0) | (query_groups == key_groups)))
    return tf.where(is_visible, 0.0, MASK_VALUE)
