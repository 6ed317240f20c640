"""Splits passages into overlapping windows and selects each question's best span. `R` is the number of windows."""

from typing import NamedTuple

import tensorflow as tf

from headhunter_tf.tasks.extractive_qa.config import ReaderConfig
from headhunter_tf.tasks.extractive_qa.tokens import ReaderTokenizer, Tokens

MATCH_LEVEL_COUNT = 4  # A word's best match in the other text: none, same stem, same lowercase form, or exact.


class Windows(NamedTuple):
    """Each field is `[R]`. `question_start` and `start` are indices into `Tokens`."""

    question_index: tf.Tensor
    question_start: tf.Tensor
    question_length: tf.Tensor
    start: tf.Tensor
    length: tf.Tensor
    crop_offset: tf.Tensor  # The number of tokens that cropping removed before `start`.
    special_token_count: tf.Tensor

    def gather_rows(self, indices: tf.Tensor) -> "Windows":
        return Windows(*(tf.gather(field, indices) for field in self))

    @property
    def token_counts(self) -> tf.Tensor:
        return self.question_length + self.length + self.special_token_count


class PaddedTokens(NamedTuple):
    ids: tf.Tensor  # [R, L], with -1 for padding
    match_levels: tf.Tensor  # [R, L]


class BestSpans(NamedTuple):
    text: tf.Tensor  # [B]; empty if the passage has no tokens
    start: tf.Tensor  # [B], in characters
    log_probabilities: tf.Tensor  # [B, 2]: of the span, and of no answer in its window


def create_windows(
    config: ReaderConfig, tokenizer: ReaderTokenizer, questions: tf.Tensor, passages: tf.Tensor
) -> tuple[Tokens, Windows]:
    """Tokenizes `questions` `[B]` and each distinct one of `passages` `[B]`, and covers the passages with windows."""
    count, (unique_passages, passage_indices) = tf.size(questions), tf.unique(passages)
    # The sentinel word ensures that index 0, which padding gathers, is valid even if all texts are empty.
    tokens = tokenizer(tf.concat([questions, unique_passages, ["a"]], axis=0))
    question_lengths = tf.minimum(tokens.lengths[:count], config.question_tokens)
    starts, lengths = (tf.gather(field, count + passage_indices) for field in (tokens.starts, tokens.lengths))
    capacity = config.window_tokens - config.special_token_count - question_lengths
    stride = capacity - config.overlap_tokens
    offsets = tf.ragged.range(0, tf.maximum(lengths - capacity, 0) + stride, stride, row_splits_dtype=tf.int32)
    crop_offsets, special_counts = (tf.fill([count], value) for value in (0, config.special_token_count))
    unsplit = Windows(
        tf.range(count), tokens.starts[:count], question_lengths, starts, lengths, crop_offsets, special_counts
    )
    windows = unsplit.gather_rows(offsets.value_rowids())
    window_lengths = tf.minimum(windows.length - offsets.values, tf.gather(capacity, windows.question_index))
    return tokens, windows._replace(start=windows.start + offsets.values, length=window_lengths)


def gather_padded_tokens(tokens: Tokens, windows: Windows) -> tuple[PaddedTokens, PaddedTokens]:
    """Returns the question tokens and the passage tokens of `windows`."""

    def gather_ids_and_keys(start: tf.Tensor, length: tf.Tensor, padding_key: int) -> tuple[tf.Tensor, list[tf.Tensor]]:
        columns = tf.range(tf.maximum(tf.reduce_max(length), 1))
        mask = columns < length[:, None]
        indices = tf.where(mask, start[:, None] + columns, 0)
        keys = tf.where(mask[..., None], tf.gather(tokens.match_keys, indices), padding_key)
        return tf.where(mask, tf.gather(tokens.ids, indices), -1), tf.unstack(keys, axis=2)

    # The padding keys differ, so that padding never matches padding.
    question_ids, question_keys = gather_ids_and_keys(windows.question_start, windows.question_length, -1)
    passage_ids, passage_keys = gather_ids_and_keys(windows.start, windows.length, -2)
    key_pairs = zip(passage_keys, question_keys, strict=True)
    levels = sum(tf.cast(left[:, :, None] == right[:, None, :], tf.int32) for left, right in key_pairs)  # [R, L, Q]
    return PaddedTokens(question_ids, tf.reduce_max(levels, 1)), PaddedTokens(passage_ids, tf.reduce_max(levels, 2))


def select_best_spans(tokens: Tokens, windows: Windows, spans: tf.Tensor, passages: tf.Tensor) -> BestSpans:
    """Selects each question's most probable span from `spans` `[R, 4]`, the output of `decode_spans`."""
    scores = tf.RaggedTensor.from_value_rowids(spans[:, 2], windows.question_index, tf.size(passages), validate=False)
    # The extra column keeps the argmax axis non-empty when there are no questions.
    padded = tf.pad(scores.to_tensor(tf.float32.min), [[0, 0], [0, 1]], constant_values=tf.float32.min)
    best_rows = scores.row_starts() + tf.argmax(padded, axis=1, output_type=tf.int32)
    windows, spans = windows.gather_rows(best_rows), tf.gather(spans, best_rows)
    first, last = tf.unstack(windows.start[:, None] + tf.cast(spans[:, :2], tf.int32), axis=1)
    has_tokens = tf.cast(windows.length > 0, tf.int32)
    start_byte = tf.gather(tokens.byte_offsets, first * has_tokens)[:, 0] * has_tokens
    end_byte = tf.gather(tokens.byte_offsets, last * has_tokens)[:, 1] * has_tokens
    start = tf.strings.length(tf.strings.substr(passages, tf.zeros_like(start_byte), start_byte), unit="UTF8_CHAR")
    return BestSpans(tf.strings.substr(passages, start_byte, end_byte - start_byte), start, spans[:, 2:])
