"""Selects the few of an option's K facts that are encoded, by greedy maximum coverage of the question's words."""

from typing import NamedTuple

import tensorflow as tf

from headhunter_tf.tasks.multiple_choice.config import FactSelectionConfig
from headhunter_tf.tasks.multiple_choice.exact_match import FACT, OPTION, QUESTION, encode_pairs, find_row_words
from headhunter_tf.tasks.multiple_choice.spans import ABSENT, TokenSpans

_HASH_PRIME = 2**31 - 1


class SelectedFacts(NamedTuple):
    spans: TokenSpans
    fact_indices: tf.Tensor  # [B, O, count], into K; -1 is padding


def select_facts(spans: TokenSpans, stem_table: tf.Tensor, count: int, config: FactSelectionConfig) -> SelectedFacts:
    """Repeatedly selects the fact with the highest gain per token.

    A fact gains for each question word that it matches better than the selected facts do, in proportion to the word's
    rarity and to how much of the option the fact mentions. The result is independent of the order of facts, and time
    and memory are linear in the token count.
    """
    shape = tf.shape(spans.lengths)
    lengths = tf.reshape(spans.lengths, [-1, shape[2]])  # [N, 2 + K], one row per option
    offsets = tf.ragged.range(tf.reshape(tf.maximum(lengths, 0), [-1]))
    token_spans = tf.cast(offsets.value_rowids(), tf.int32)  # [T], into N * (2 + K)
    ids = tf.gather(spans.ids, tf.gather(tf.reshape(spans.starts, [-1]), token_spans) + offsets.values)
    stem_ids = tf.gather(stem_table, ids)
    words = find_row_words(stem_ids, token_spans // shape[2], tf.minimum(token_spans % shape[2], FACT))

    def sum_by_span(values: tf.Tensor, span_ids: tf.Tensor) -> tf.Tensor:
        return tf.reshape(tf.math.unsorted_segment_sum(values, span_ids, tf.size(lengths)), tf.shape(lengths))

    token_hashes = (tf.cast(ids, tf.int64) * 48271 + tf.cast(offsets.values, tf.int64) * 69621) % _HASH_PRIME
    tie_breakers = sum_by_span(token_hashes * token_hashes % _HASH_PRIME, token_spans) % _HASH_PRIME

    # D distinct pairs of span and word. All summands are rounded to integers, so no sum depends on their order.
    pairs, pair_indices = tf.unique(encode_pairs(token_spans, words.word_indices))
    span_ids, word_ids = tf.cast(pairs // 2**32, tf.int32), tf.cast(pairs % 2**32, tf.int32)  # [D]
    # A vocabulary lists its tokens from frequent to rare.
    rarity = config.rarity_scale * tf.math.log1p(tf.cast(stem_ids, tf.float32) / config.common_token_count)
    rarity = tf.math.unsorted_segment_max(tf.maximum(1.0, tf.round(rarity)), pair_indices, tf.size(pairs))  # [D]
    role_mask = tf.cast(tf.gather(words.role_mask, word_ids), tf.float32)
    question_weights = rarity * role_mask[:, QUESTION] * (1 - role_mask[:, OPTION])
    option_overlap = sum_by_span(rarity * role_mask[:, OPTION], span_ids) + 1
    option_match = tf.round(config.max_option_match * tf.square(option_overlap / option_overlap[:, OPTION, None]))
    option_match = tf.maximum(option_match, config.min_option_match)  # [N, 2 + K]
    match_strength = tf.gather(tf.reshape(option_match, [-1]), span_ids)  # [D]
    total_gain = sum_by_span(question_weights * match_strength, span_ids) + config.option_only_gain * option_match
    length_factor = 1 / tf.cast(config.length_offset + lengths, tf.float32)

    is_candidate = (lengths >= 0) & (tf.range(shape[2]) >= FACT)
    best_strength = tf.zeros(tf.shape(words.role_mask)[:1])  # [W], over the selected facts
    selected = [tf.zeros_like(lengths[:, 0]) + role for role in (QUESTION, OPTION)]
    for _ in range(count):
        improvement = question_weights * tf.nn.relu(match_strength - tf.gather(best_strength, word_ids))
        gain = (sum_by_span(improvement, span_ids) + config.repeat_weight * total_gain) * length_factor
        gain = tf.where(is_candidate, gain, -1.0)
        is_best = gain == tf.reduce_max(gain, axis=1, keepdims=True)
        best = tf.argmax(tf.where(is_best, tie_breakers, -1), axis=1, output_type=tf.int32)
        selected.append(tf.where(tf.reduce_any(is_candidate, axis=1), best, -1))
        is_selected = tf.one_hot(selected[-1], shape[2])
        strength = match_strength * tf.gather(tf.reshape(is_selected, [-1]), span_ids)
        best_strength = tf.tensor_scatter_nd_max(best_strength, word_ids[:, None], strength)
        is_candidate &= is_selected == 0
    indices = tf.reshape(tf.stack(selected, axis=1), [shape[0], shape[1], 2 + count])[..., : shape[2]]
    starts, lengths = (tf.gather(values, tf.maximum(indices, 0), batch_dims=2) for values in spans[1:])
    selected_spans = TokenSpans(spans.ids, starts, tf.where(indices < 0, ABSENT, lengths))
    return SelectedFacts(selected_spans, tf.maximum(indices[..., 2:] - 2, -1))
