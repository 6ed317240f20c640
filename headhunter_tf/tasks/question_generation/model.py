"""The question generator: a recurrent encoder-decoder with attention and a copy mechanism.

Generating and copying share one softmax, as in CopyNet (Gu et al. 2016). Axes: `S` source words, `Q` question words,
`V` output vocabulary.
"""

from typing import NamedTuple

import numpy as np
import tensorflow as tf
import tf_keras

from headhunter_tf.modeling.layers.dropout import apply_dropout
from headhunter_tf.modeling.packing import MASK_VALUE, Batch
from headhunter_tf.modeling.weights import create_dense_layer, get_named_weights
from headhunter_tf.tasks.extractive_qa.recurrent import BidirectionalRnn
from headhunter_tf.tasks.question_generation import vocabulary as vocab

_DROPOUT = 0.2
_EMBEDDING_STDDEV = 0.3


class EncoderMemory(NamedTuple):
    states: tf.Tensor  # [B, S, 2H]
    mask: tf.Tensor  # [B, S]
    word_ids: tf.Tensor  # [B, V + S]: the word of each decoder logit


class QuestionGenerator(tf_keras.layers.Layer):
    def __init__(self, word_count: int, output_size: int, size: int) -> None:
        super().__init__(name="generator", dtype="float32")
        self._word_count, self._output_size = word_count, output_size
        self.word_table, self.position_table, self.shape_table = (
            self.add_weight(f"embeddings/{name}", [count, size], initializer="zeros")
            for name, count in [("words", word_count), ("places", vocab.POSITION_COUNT), ("shapes", vocab.SHAPE_COUNT)]
        )
        self.encoder = BidirectionalRnn("encoder", "lstm", size, size)
        self.bridge = create_dense_layer("bridge", 2 * size, 2 * size)
        cell = tf_keras.layers.GRUCell(2 * size, name="cell", dtype="float32")
        self.decoder = tf_keras.layers.RNN(cell, return_sequences=True, name="decoder", dtype="float32")
        with tf.name_scope("decoder"):
            self.decoder.build(tf.TensorShape([None, None, size]))
        self.attention_query = create_dense_layer("attend", 2 * size, 2 * size)
        self.combine = create_dense_layer("combine", 4 * size, size)
        self.output_projection = create_dense_layer("write", size, output_size)
        self.copy_query = create_dense_layer("copy", size, 2 * size)

    def create_initial_weights(self, seed: int) -> dict[str, np.ndarray]:
        rng, weights = np.random.default_rng(seed), {}
        for name, variable in sorted(get_named_weights(self).items()):
            shape = variable.shape
            stddev = 0 if name.endswith("bias") else _EMBEDDING_STDDEV if "embeddings/" in name else shape[-2] ** -0.5
            weights[name] = rng.normal(0, stddev, shape)
        return weights

    def call(self, batch: Batch, seed: tf.Tensor | None = None) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the logits `[B, Q, V + S]` under teacher forcing, and their `EncoderMemory.word_ids`."""
        memory, state = self.encode_source(batch, seed)
        previous_ids = tf.pad(batch["targets"][:, :-1], [[0, 0], [1, 0]], constant_values=vocab.START_ID)
        return self.decode_steps(previous_ids, state, memory, seed)[0], memory.word_ids

    def encode_source(self, batch: Batch, seed: tf.Tensor | None = None) -> tuple[EncoderMemory, tf.Tensor]:
        """Returns the memory, and the decoder's initial state, which is projected from the mean answer state."""
        word_ids, mask = batch["word_ids"], batch["word_ids"] >= 0
        embedded = self._embed_words(word_ids) + tf.gather(self.position_table, tf.maximum(batch["positions"], 0))
        embedded += tf.gather(self.shape_table, tf.maximum(batch["shape_ids"], 0))
        states = self.encoder(apply_dropout(embedded, _DROPOUT, seed, 0), mask)
        is_answer = tf.cast(batch["positions"] == vocab.ANSWER_POSITION, tf.float32)[..., None]
        answer_state = tf.reduce_sum(is_answer * states, axis=1) / tf.reduce_sum(is_answer, axis=1)
        output_ids = tf.tile(tf.range(self._output_size)[None], [tf.shape(word_ids)[0], 1])
        return EncoderMemory(states, mask, tf.concat([output_ids, word_ids], 1)), tf.tanh(self.bridge(answer_state))

    def decode_steps(
        self, previous_ids: tf.Tensor, state: tf.Tensor, memory: EncoderMemory, seed: tf.Tensor | None = None
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the logits `[B, Q, V + S]` of the word after each of `previous_ids` `[B, Q]`, and the final state."""

        def score_source(queries: tf.Tensor) -> tf.Tensor:
            return tf.where(memory.mask[:, None], tf.matmul(queries, memory.states, transpose_b=True), MASK_VALUE)

        states = self.decoder(apply_dropout(self._embed_words(previous_ids), _DROPOUT, seed, 1), initial_state=state)
        context = tf.nn.softmax(score_source(self.attention_query(states))) @ memory.states
        hidden = apply_dropout(tf.tanh(self.combine(tf.concat([states, context], axis=2))), _DROPOUT, seed, 2)
        return tf.concat([self.output_projection(hidden), score_source(self.copy_query(hidden))], 2), states[:, -1]

    def _embed_words(self, ids: tf.Tensor) -> tf.Tensor:
        return tf.gather(self.word_table, tf.where((ids >= 0) & (ids < self._word_count), ids, vocab.UNKNOWN_ID))
