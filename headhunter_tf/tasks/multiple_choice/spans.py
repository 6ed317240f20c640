"""Tokenized questions: one array of token ids, and the span of each question, option and fact in it."""

from typing import NamedTuple

import tensorflow as tf

from headhunter_tf import limits
from headhunter_tf.tasks.multiple_choice.signature import FACT_SEPARATOR, OPTION_SEPARATOR
from headhunter_tf.tokenization.tokenizer import Tokenizer

ABSENT = -1


class TokenSpans(NamedTuple):
    """The last axis holds the question, the option, and then the option's facts."""

    ids: tf.Tensor  # [N]
    starts: tf.Tensor  # [B, O, 2 + K]
    lengths: tf.Tensor  # [B, O, 2 + K]; ABSENT for a padding option or fact

    @classmethod
    def from_lengths(cls, ids: tf.Tensor, lengths: tf.Tensor, fact_count: int | tf.Tensor) -> "TokenSpans":
        """`lengths` `[B, 1 + O * (1 + K)]` has the question's length, then that of each option and its K facts."""
        starts = tf.cumsum(tf.reshape(tf.maximum(lengths, 0), [-1]), exclusive=True)

        def group_by_option(values: tf.Tensor) -> tf.Tensor:
            shape = tf.shape(values)
            options = tf.reshape(values[:, 1:], [shape[0], (shape[1] - 1) // (1 + fact_count), 1 + fact_count])
            return tf.concat([tf.zeros_like(options[..., :1]) + values[:, :1, None], options], axis=2)

        return cls(ids, group_by_option(tf.reshape(starts, tf.shape(lengths))), group_by_option(lengths))

    def limit_facts(self, fact_count: int) -> "TokenSpans":
        """Keeps each option's first `fact_count` facts. At least one fact column remains, if only of ABSENT."""
        width = 2 + max(fact_count, 1)
        lengths = self.lengths[..., :width]
        lengths = tf.where(tf.range(tf.shape(lengths)[2]) < 2 + fact_count, lengths, ABSENT)
        return TokenSpans(self.ids, self.starts[..., :width], lengths)


def split_inputs(options: tf.Tensor, facts: tf.Tensor) -> tuple[tf.RaggedTensor, tf.RaggedTensor]:
    """Splits the signature's strings into options `[B, (O)]` and facts `[B, (O), (K)]`.

    Splitting stops one element past each limit, which detects an oversized input without processing all of it.
    """
    lines = tf.strings.split(facts, OPTION_SEPARATOR, maxsplit=limits.MAX_OPTIONS)
    return (
        tf.strings.split(options, OPTION_SEPARATOR, maxsplit=limits.MAX_OPTIONS),
        lines.with_values(tf.strings.split(lines.values, FACT_SEPARATOR, maxsplit=limits.MAX_FACTS)),
    )


def tokenize_inputs(
    tokenizer: Tokenizer, question: tf.Tensor, options: tf.Tensor, facts: tf.Tensor, fact_count: int | None = None
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Returns the arguments of `TokenSpans.from_lengths`. K is `fact_count`, or else the batch's maximum."""
    ragged_options, ragged_facts = split_inputs(options, facts)
    options = ragged_options.to_tensor("")  # [B, O]
    batch_size, option_count = tf.shape(options)[0], tf.shape(options)[1]
    width = tf.cast(fact_count or tf.reduce_max(ragged_facts.values.row_lengths()), tf.int32)
    facts = ragged_facts.to_tensor("", shape=tf.stack([batch_size, option_count, width]))  # [B, O, K]
    candidates = tf.reshape(tf.concat([options[..., None], facts], axis=2), [batch_size, option_count * (1 + width)])
    texts = tf.concat([question[:, None], candidates], axis=1)
    ids = tokenizer(tf.reshape(texts, [-1]))
    lengths = tf.reshape(tf.cast(ids.row_lengths(), tf.int32), tf.shape(texts))
    # Only the empty string is absent. It has no tokens, so ids and lengths stay aligned.
    is_absent = tf.pad(candidates == "", [[0, 0], [1, 0]])
    return ids.values, tf.where(is_absent, ABSENT, lengths), width
