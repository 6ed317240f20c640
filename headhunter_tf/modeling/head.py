"""A checkpoint's trained task head, on the encoder's hidden states."""

import tensorflow as tf
import tf_keras

from headhunter_tf.modeling.backbones.base import HeadConfig
from headhunter_tf.modeling.encoder import Encoder
from headhunter_tf.modeling.layers.activation import apply_activation
from headhunter_tf.modeling.layers.layer_norm import LayerNorm
from headhunter_tf.modeling.packing import Batch, get_row_indices
from headhunter_tf.modeling.weights import create_dense_layer


class PretrainedHead(tf_keras.layers.Layer):
    def __init__(self, config: HeadConfig, hidden_size: int) -> None:
        super().__init__(name="pretrained_head", dtype="float32")
        self.config = config
        self.hidden = self.norm = None
        if config.activation:
            has_bias = config.has_hidden_bias
            self.hidden = create_dense_layer("pretrained_head/hidden", hidden_size, hidden_size, bias=has_bias)
        if config.norm_epsilon is not None:
            self.norm = LayerNorm(hidden_size, config.norm_epsilon, "pretrained_head/norm", bias=False)
        self.classifier = create_dense_layer("pretrained_head/output", hidden_size, len(config.labels))

    def call(self, states: tf.Tensor) -> tf.Tensor:
        """Maps hidden `states` `[N, H]` to logits `[N, labels]`."""
        if self.hidden is not None:
            states = apply_activation(self.config.activation, self.hidden(states), training=False)
        return self.classifier(states if self.norm is None else self.norm(states))

    def compute_logits(self, encoder: Encoder, batch: Batch, seed: tf.Tensor | None = None) -> tf.Tensor:
        """Returns each token's logits `[T, 2]` for question answering, and otherwise each row's: `[R, labels]`."""
        if self.config.kind == "question_answering":
            return self(encoder.encode_tokens(batch, seed))
        return self(self.encode_rows(encoder, batch, seed))

    def encode_rows(self, encoder: Encoder, batch: Batch, seed: tf.Tensor | None = None) -> tf.Tensor:
        """Returns the vector that the head reads for each row: `[R, H]`."""
        if not self.config.mean_pooling:
            return encoder.encode_cls(batch, seed)
        token_mask = tf.cast(batch["attention_group_ids"] >= 0, tf.float32)[..., None]  # [R, L, 1]
        states = tf.gather(encoder.encode_tokens(batch, seed), get_row_indices(batch["attention_group_ids"]))
        return tf.reduce_sum(states * token_mask, axis=1) / tf.maximum(tf.reduce_sum(token_mask, axis=1), 1.0)
