"""T5's encoder and decoder on packed batches, for scoring given target sequences. It does not generate."""

from typing import NamedTuple

import tensorflow as tf
import tf_keras

from headhunter_tf.modeling.backbones.t5 import T5Config
from headhunter_tf.modeling.layers.t5_layers import (
    AttentionSublayer,
    FeedForwardSublayer,
    RelativePositionBias,
    RmsNorm,
)
from headhunter_tf.modeling.packing import MASK_VALUE, AttentionPattern, Batch, get_row_indices, pack_values


class DecoderOutput(NamedTuple):
    logits: tf.Tensor  # [tokens, vocabulary], float32
    cross_attention: list[tf.Tensor]  # [R, heads, D, L] for each layer


class T5(tf_keras.layers.Layer):
    """A batch has `token_ids`, `positions` and `attention_group_ids`; row r of the decoder reads row r of the encoder.

    Callers pass the attention masks, so one row can hold several prompts or targets that share a prefix.
    """

    def __init__(self, config: T5Config, policy: str = "float32") -> None:
        super().__init__(name="t5", dtype=policy, autocast=False)
        shape = [config.vocabulary_size, config.hidden_size]
        with tf.name_scope("t5"):
            self.word_table = self.add_weight("words", shape, initializer="zeros")
            self.output_table = self.add_weight("output_table", shape, initializer="zeros")
        self.encoder_bias = RelativePositionBias(config, True, "t5/encoder/position_bias")
        self.decoder_bias = RelativePositionBias(config, False, "t5/decoder/position_bias")
        self.encoder_norm = RmsNorm(config, policy, "t5/encoder/norm")
        self.decoder_norm = RmsNorm(config, policy, "t5/decoder/norm")

        def create_layer(name: str, attentions: list[str]) -> list[tf_keras.layers.Layer]:
            sublayers = [AttentionSublayer(config, policy, f"{name}/{attention}") for attention in attentions]
            return [*sublayers, FeedForwardSublayer(config, policy, f"{name}/feed_forward")]

        self.encoder_layers = [
            create_layer(f"t5/encoder/layer_{depth}", ["self_attention"]) for depth in range(config.encoder_layer_count)
        ]
        self.decoder_layers = [
            create_layer(f"t5/decoder/layer_{depth}", ["self_attention", "cross_attention"])
            for depth in range(config.decoder_layer_count)
        ]

    def encode_inputs(self, batch: Batch, mask: tf.Tensor) -> tf.Tensor:
        """Returns the memory `[T, H]`. `mask` `[R, L, L]` says which keys each query can attend to."""
        hidden, pattern = self._embed_batch(batch, mask, self.encoder_bias)
        for self_attention, feed_forward in self.encoder_layers:
            hidden = feed_forward(self_attention(hidden, pattern)[0])
        return self.encoder_norm(hidden)

    def decode_targets(
        self, batch: Batch, mask: tf.Tensor, memory: tf.Tensor, memory_batch: Batch, memory_bias: tf.Tensor
    ) -> DecoderOutput:
        """Runs the decoder with teacher forcing. `mask` `[R, D, D]` must be causal.

        `memory_bias` `[R, D, L]` is added to the cross-attention logits. It masks tokens, and can weight evidence.
        """
        hidden, pattern = self._embed_batch(batch, mask, self.decoder_bias)
        memory_rows = get_row_indices(memory_batch["attention_group_ids"])
        memory_pattern = pattern._replace(key_rows=memory_rows, bias=memory_bias[:, None])
        attention_weights = []
        for self_attention, cross_attention, feed_forward in self.decoder_layers:
            hidden, weights = cross_attention(self_attention(hidden, pattern)[0], memory_pattern, memory)
            hidden = feed_forward(hidden)
            attention_weights.append(weights)
        hidden = self.decoder_norm(hidden)
        logits = tf.matmul(hidden, tf.cast(self.output_table, hidden.dtype), transpose_b=True)
        return DecoderOutput(tf.cast(logits, tf.float32), attention_weights)

    def _embed_batch(
        self, batch: Batch, mask: tf.Tensor, position_bias: tf_keras.layers.Layer
    ) -> tuple[tf.Tensor, AttentionPattern]:
        group_ids = batch["attention_group_ids"]
        rows = get_row_indices(group_ids)
        mask &= group_ids[:, None] >= 0
        bias = position_bias(tf.gather(batch["positions"], rows), mask, MASK_VALUE, self.compute_dtype)
        hidden = tf.cast(tf.gather(self.word_table, tf.maximum(batch["token_ids"], 0)), tf.float32)
        return hidden, AttentionPattern(None, rows, rows, bias, pack_values(batch, tf.range(tf.size(group_ids))))
