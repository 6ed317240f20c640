"""The Transformer encoder of BERT and its variants, on packed batches."""

import functools
from typing import cast

import tensorflow as tf
import tf_keras

from headhunter_tf.modeling.backbones.base import EncoderConfig
from headhunter_tf.modeling.backbones.t5 import T5Config
from headhunter_tf.modeling.layers.dropout import apply_dropout
from headhunter_tf.modeling.layers.layer_norm import LayerNorm
from headhunter_tf.modeling.layers.recompute import apply_with_recomputation
from headhunter_tf.modeling.layers.rotary_layer import RotaryTransformerLayer
from headhunter_tf.modeling.layers.t5_layers import RelativePositionBias
from headhunter_tf.modeling.layers.transformer_layer import TransformerLayer
from headhunter_tf.modeling.packing import AttentionPattern, Batch, create_cls_pattern, create_full_pattern
from headhunter_tf.modeling.weights import create_dense_layer


class Encoder(tf_keras.layers.Layer):
    """`recompute` enables gradient checkpointing. In each method, a `seed` `[2]` enables dropout."""

    def __init__(
        self, config: EncoderConfig, policy: str = "float32", recompute: bool = False, freeze_embeddings: bool = False
    ) -> None:
        super().__init__(name="encoder", dtype="float32", autocast=False)
        self.config = config
        self._recompute = recompute
        width = config.embedding_size
        add_table = functools.partial(self.add_weight, initializer="zeros")
        self.word_table = add_table("encoder/words", [config.vocabulary_size, width], trainable=not freeze_embeddings)
        self.position_table = self.position_bias = self.projection = self.output_norm = None
        if not config.rotary_layers:
            self.position_table = add_table("encoder/positions", [config.position_offset + config.max_positions, width])
        self.type_table = add_table("encoder/types", [config.token_types, width])
        self.embedding_norm = LayerNorm(width, config.norm_epsilon, "encoder/embedding_norm", not config.rotary_layers)
        if config.position_bias:
            # The layer reads only the fields that both configs have.
            self.position_bias = RelativePositionBias(
                cast(T5Config, config.position_bias), True, "encoder/position_bias"
            )
        if config.shares_layers:
            self.projection = create_dense_layer("encoder/projection", width, config.hidden_size)
        names = [f"encoder/layer_{depth}" for depth in range(1 if config.shares_layers else config.layer_count)]
        if config.rotary_layers:
            self.transformer_layers = [RotaryTransformerLayer(config, policy, name, name == names[0]) for name in names]
            self.output_norm = LayerNorm(config.hidden_size, config.norm_epsilon, "encoder/output_norm", bias=False)
        else:
            self.transformer_layers = [TransformerLayer(config, policy, name) for name in names]

    def encode_tokens(self, batch: Batch, seed: tf.Tensor | None = None) -> tf.Tensor:
        """Returns the last hidden state of every token: `[T, H]`."""
        return self._apply_layers(batch, [create_full_pattern(batch)] * self.config.layer_count, seed)

    def encode_cls(self, batch: Batch, seed: tf.Tensor | None = None, features: tf.Tensor | None = None) -> tf.Tensor:
        """Returns the last hidden state of each `[CLS]`: `[R * C, H]`. `features` is added to the embeddings."""
        patterns = [create_full_pattern(batch)] * (self.config.layer_count - 1) + [create_cls_pattern(batch)]
        return self._apply_layers(batch, patterns, seed, features)

    def _apply_layers(
        self, batch: Batch, patterns: list[AttentionPattern], seed: tf.Tensor | None, features: tf.Tensor | None = None
    ) -> tf.Tensor:
        hidden = self._embed_tokens(batch, seed, features)
        stack: list[tf_keras.layers.Layer] = self.transformer_layers
        options = {"positions": batch["positions"]} if self.config.rotary_layers else {}
        is_recomputed = self._recompute and seed is not None
        # A recomputed layer passes no gradient to a captured tensor, so it must compute the position bias itself.
        compute_bias = functools.partial(self._compute_position_bias, batch["positions"], patterns[0].key_rows)
        shared_bias = None if is_recomputed else compute_bias()

        def apply_layer(depth: int, hidden: tf.Tensor) -> tf.Tensor:
            pattern = patterns[depth]
            if (bias := compute_bias() if is_recomputed else shared_bias) is not None:
                if pattern.query_tokens is not None:
                    bias = tf.gather(bias, tf.maximum(batch["cls_positions"], 0), axis=2, batch_dims=1)
                pattern = pattern._replace(bias=pattern.bias + bias)
            return stack[depth % len(stack)](hidden, pattern=pattern, seed=seed, depth=depth, **options)

        layers = [functools.partial(apply_layer, depth) for depth in range(len(patterns))]
        if is_recomputed:
            # The reshape densifies the sparse gradient of the caller's gather, which a custom gradient requires.
            hidden = tf.reshape(apply_with_recomputation(layers, hidden), [-1, self.config.hidden_size])
        else:
            for layer in layers:
                hidden = layer(hidden)
        return hidden if self.output_norm is None else self.output_norm(hidden)

    def _embed_tokens(self, batch: Batch, seed: tf.Tensor | None, features: tf.Tensor | None) -> tf.Tensor:
        hidden = tf.gather(self.word_table, tf.maximum(batch["token_ids"], 0))
        if self.position_table is not None:
            hidden += tf.gather(self.position_table, tf.maximum(batch["positions"], 0) + self.config.position_offset)
        hidden += tf.gather(self.type_table, tf.clip_by_value(batch["type_ids"], 0, self.config.token_types - 1))
        hidden = self.embedding_norm(hidden if features is None else hidden + features)
        hidden = apply_dropout(hidden, self.config.dropout, seed, 0)
        return hidden if self.projection is None else self.projection(hidden)

    def _compute_position_bias(self, positions: tf.Tensor, rows: tf.Tensor) -> tf.Tensor | None:
        """Returns the bias `[R, heads, L, L]` for `positions` `[T]` in `rows` `[R, L]`, if the encoder has one."""
        if self.position_bias is None:
            return None
        return self.position_bias(tf.gather(positions, rows), tf.constant(True), 0.0, "float32")
