"""Computes the likelihoods of several target sequences for each prompt, with one T5 encoder pass.

A prompt has three branches: a prefix, and two suffixes that start at the same position and do not attend to each other.
The prefix attends to the primary suffix, so that pair is encoded exactly as it would be alone. A target cross-attends
to the prefix and one suffix. A microbatch has R prompts of up to L tokens, each with up to D target tokens.
"""

from typing import NamedTuple

import tensorflow as tf

from headhunter_tf.modeling.packing import MASK_VALUE, Batch
from headhunter_tf.modeling.serving import map_microbatches
from headhunter_tf.modeling.t5 import T5
from headhunter_tf.tokenization.tokenizer import Tokenizer
from headhunter_tf.tokenization.vocabulary import Vocabulary

PREFIX, PRIMARY_SUFFIX, SECONDARY_SUFFIX = range(3)
_ATTENTION_LAYER_FRACTION = 0.25


class Segments(NamedTuple):
    """C tokenized texts for each of N prompts. Each field but `ids` is `[N, C]`."""

    ids: tf.Tensor
    starts: tf.Tensor
    lengths: tf.Tensor
    has_eos: tf.Tensor  # int32: 1 if the end-of-sequence token follows the text
    branches: tf.Tensor  # the branch of a prompt's text, or the suffix that a target cross-attends to

    @classmethod
    def tokenize_texts(
        cls, tokenizer: Tokenizer, texts: tf.Tensor, has_eos: tf.Tensor, branches: tf.Tensor
    ) -> "Segments":
        tokens = tokenizer(tf.reshape(texts, [-1]))
        starts, lengths = (
            tf.reshape(tf.cast(values, tf.int32), tf.shape(texts))
            for values in (tokens.row_starts(), tokens.row_lengths())
        )
        has_eos = tf.cast(has_eos & (texts != ""), tf.int32)
        # One more id, so that the index of an end-of-sequence token is always in range.
        return cls(tf.pad(tokens.values, [[0, 1]]), starts, lengths, has_eos, branches + tf.zeros_like(starts))


class SequenceScores(NamedTuple):
    log_likelihoods: tf.Tensor  # [N, targets]; 0 for an empty target
    attention: tf.Tensor  # [N, C]: the top decoder layers' attention to each text of the prompt, at the first step


class _Tokens(NamedTuple):
    """The T tokens of a microbatch. Each field is `[T]`."""

    ids: tf.Tensor
    offsets: tf.Tensor  # within the text
    segment_ids: tf.Tensor  # flat indices into [R, C]
    rows: tf.RaggedTensor

    def gather_by_segment(self, values: tf.Tensor) -> tf.Tensor:
        return tf.gather(tf.reshape(values, [-1]), self.segment_ids)

    def pad_rows(self, values: tf.Tensor) -> tf.Tensor:
        return self.rows.with_values(values).to_tensor(-1)


def score_sequences(
    model: T5, vocabulary: Vocabulary, prompts: Segments, targets: Segments, token_budget: int
) -> SequenceScores:
    """The texts of a prompt must be in the order `PREFIX`, `PRIMARY_SUFFIX`, `SECONDARY_SUFFIX`."""
    prompt_lengths, target_lengths = (segments.lengths + segments.has_eos for segments in (prompts, targets))
    prefix_lengths = tf.reduce_sum(tf.where(prompts.branches == PREFIX, prompt_lengths, 0), axis=1, keepdims=True)
    start_positions = tf.where(
        prompts.branches == SECONDARY_SUFFIX, prefix_lengths, tf.cumsum(prompt_lengths, 1, exclusive=True)
    )
    text_count, target_count = tf.shape(prompts.starts)[1], tf.shape(targets.starts)[1]

    def score_microbatch(indices: tf.Tensor) -> tf.Tensor:
        inputs, labels = (_pack_tokens(segments, indices, vocabulary.sep_id) for segments in (prompts, targets))
        key_branches = inputs.pad_rows(inputs.gather_by_segment(tf.gather(prompts.branches, indices)))  # [R, L]
        positions = inputs.gather_by_segment(tf.gather(start_positions, indices)) + inputs.offsets
        batch: Batch = {"token_ids": inputs.ids, "positions": positions, "attention_group_ids": key_branches}

        def compute_mask(branches: tf.Tensor) -> tf.Tensor:
            return (key_branches[:, None] == PREFIX) | (key_branches[:, None] == branches[..., None])

        memory = model.encode_inputs(batch, compute_mask(tf.maximum(key_branches, PRIMARY_SUFFIX)))

        previous_ids = tf.where(labels.offsets == 0, vocabulary.cls_id, tf.roll(labels.ids, 1, 0))
        target_segment_ids, offsets = labels.pad_rows(labels.segment_ids), labels.pad_rows(labels.offsets)  # [R, D]
        is_causal = (target_segment_ids[:, None] == target_segment_ids[..., None]) & (
            offsets[:, None] <= offsets[..., None]
        )
        branches = labels.pad_rows(labels.gather_by_segment(tf.gather(targets.branches, indices)))
        memory_bias = tf.cast(tf.where(compute_mask(branches), 0.0, MASK_VALUE), memory.dtype)
        decoder_batch = {
            "token_ids": previous_ids,
            "positions": labels.offsets,
            "attention_group_ids": target_segment_ids,
        }
        logits, cross_attention = model.decode_targets(decoder_batch, is_causal, memory, batch, memory_bias)

        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels.ids, logits)
        likelihoods = tf.math.unsorted_segment_sum(-losses, labels.segment_ids, tf.size(indices) * target_count)
        top_layers = cross_attention[-max(1, int(len(cross_attention) * _ATTENTION_LAYER_FRACTION)) :]
        attention = tf.reduce_mean(tf.cast(tf.stack([each[:, :, 0] for each in top_layers]), tf.float32), axis=[0, 2])
        attention = tf.math.unsorted_segment_sum(
            attention, inputs.pad_rows(inputs.segment_ids), tf.size(indices) * text_count
        )
        return tf.concat([tf.reshape(likelihoods, [-1, target_count]), tf.reshape(attention, [-1, text_count])], axis=1)

    token_counts = tf.reduce_sum(prompt_lengths, axis=1) + tf.reduce_sum(target_lengths, axis=1)
    results = tf.zeros([tf.size(token_counts), target_count + text_count])
    results = map_microbatches(score_microbatch, token_counts, token_budget, results)
    return SequenceScores(results[:, :target_count], results[:, target_count:])


def _pack_tokens(segments: Segments, indices: tf.Tensor, eos_id: int) -> _Tokens:
    starts, lengths, has_eos = (
        tf.gather(values, indices) for values in (segments.starts, segments.lengths, segments.has_eos)
    )
    offsets = tf.ragged.range(tf.reshape(lengths + has_eos, [-1]))
    rows = tf.RaggedTensor.from_row_lengths(offsets.values, tf.reduce_sum(lengths + has_eos, axis=1), validate=False)
    tokens = _Tokens(None, offsets.values, tf.cast(offsets.value_rowids(), tf.int32), rows)
    ids = tf.gather(segments.ids, tokens.gather_by_segment(starts) + tokens.offsets)
    return tokens._replace(ids=tf.where(tokens.offsets < tokens.gather_by_segment(lengths), ids, eos_id))
