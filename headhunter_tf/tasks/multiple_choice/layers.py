"""The layers that multiple-choice models are composed of. N is B * O: each option is scored independently."""

from typing import NamedTuple

import tensorflow as tf
import tf_keras

from headhunter_tf.modeling.backbones.base import HeadConfig
from headhunter_tf.modeling.encoder import Encoder
from headhunter_tf.modeling.head import PretrainedHead
from headhunter_tf.modeling.layers.dropout import apply_dropout
from headhunter_tf.modeling.layers.interceptor import Interceptor
from headhunter_tf.modeling.layers.soft_filter import SoftFilter
from headhunter_tf.modeling.packing import MASK_VALUE, Batch, pack_values
from headhunter_tf.modeling.weights import create_dense_layer
from headhunter_tf.tasks.multiple_choice.config import ModelConfig
from headhunter_tf.tasks.multiple_choice.exact_match import FEATURE_COUNT
from headhunter_tf.tasks.multiple_choice.featurizer import get_bi_encoder_batch
from headhunter_tf.tasks.multiple_choice.head_scoring import find_score_label
from headhunter_tf.tasks.multiple_choice.late_interaction import BiEncoding, LateInteractionScorer
from headhunter_tf.tasks.multiple_choice.similarity import FactPriors, Logits

_NO_PRIORS = FactPriors()


class OptionScores(NamedTuple):
    scores: tf.Tensor  # [N]
    fact_weights: tf.Tensor  # [N, K]


class JointEncoder(tf_keras.layers.Layer):
    """Encodes each fact together with its question and option, and returns its `[CLS]` vector: `[N, K, H]`."""

    def __init__(self, config: ModelConfig, encoder: Encoder) -> None:
        super().__init__(name="joint_encoder", dtype="float32")
        self.encoder, self._scale = encoder, config.exact_match_scale
        shape = [FEATURE_COUNT, config.encoder.embedding_size]
        self.match_table = (
            self.add_weight("marks/bias", shape, initializer="zeros") if config.exact_match_features else None
        )

    def call(self, batch: Batch, seed: tf.Tensor | None) -> tf.Tensor:
        features = None
        if self.match_table is not None:
            features = self._scale * tf.gather(self.match_table, tf.maximum(batch["exact_match_features"], 0))
        return _gather_by_option(self.encoder.encode_cls(batch, seed, features), batch["cls_indices"])


class PairEncoder(tf_keras.layers.Layer):
    """Encodes each fact as a text pair with its question and option, and scores it with the checkpoint's head."""

    def __init__(self, config: HeadConfig, encoder: Encoder) -> None:
        super().__init__(name="pair_encoder", dtype="float32")
        self.encoder, self.head = encoder, PretrainedHead(config, encoder.config.hidden_size)
        self._label_index = find_score_label(config)

    def call(self, batch: Batch, seed: tf.Tensor | None) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns each fact's vector `[N, K, H]`, and its score `[N, K]`: the log odds of the scored label."""
        vectors = self.head.encode_rows(self.encoder, batch, seed)
        logits = tf.unstack(self.head(vectors), axis=1)
        scores = logits.pop(self._label_index)
        if logits:
            scores -= tf.reduce_logsumexp(tf.stack(logits), axis=0)
        return _gather_by_option(vectors, batch["cls_indices"]), _gather_by_option(scores, batch["cls_indices"])


class BiEncoder(tf_keras.layers.Layer):
    """Encodes each text alone, with mean pooling as in sentence-transformers."""

    def __init__(self, config: ModelConfig, encoder: Encoder) -> None:
        super().__init__(name="bi_encoder", dtype="float32")
        self.encoder, size = encoder, config.encoder.hidden_size
        self.late_interaction = LateInteractionScorer(size, config.similarity) if config.late_interaction else None

    def call(self, batch: Batch, seed: tf.Tensor | None) -> BiEncoding:
        batch = get_bi_encoder_batch(batch)
        states = self.encoder.encode_tokens(batch, seed)
        group_ids, cls_positions = batch["attention_group_ids"], batch["cls_positions"]
        # Numbered from 1 until packed, so that padding tokens end up as -1, which the segment sum drops.
        text_numbers = tf.range(tf.shape(group_ids)[0])[:, None] * tf.shape(cls_positions)[1] + group_ids
        sums = tf.math.unsorted_segment_sum(states, pack_values(batch, text_numbers) - 1, tf.size(cls_positions))
        return BiEncoding(batch, states, _gather_by_option(tf.math.l2_normalize(sums, axis=1), batch["cls_indices"]))

    def add_late_interaction(self, options: OptionScores, encoding: BiEncoding) -> OptionScores:
        if self.late_interaction is None:
            return options
        scores, attributions = self.late_interaction(encoding)
        weights = (options.fact_weights + attributions) / (1 + tf.reduce_sum(attributions, axis=1, keepdims=True))
        return OptionScores(options.scores + scores, weights)


class AttentionPooling(tf_keras.layers.Layer):
    """The paper's interceptor, followed by its soft filter."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(name="attention_pooling", dtype="float32")
        size = config.encoder.hidden_size
        self.interceptor = Interceptor(size, config.interceptor_heads, config.interceptor_residual)
        self.soft_filter = SoftFilter(size)

    def call(self, facts: tf.Tensor, fact_mask: tf.Tensor, relevance: Logits) -> tuple[tf.Tensor, ...]:
        """Returns the pooled vector `[N, H]`, the pooling weights `[N, K]`, and each input's contribution `[N, K]`."""
        facts, contributions = self.interceptor(facts, fact_mask)
        pooled, weights = self.soft_filter(facts, fact_mask, relevance)
        return pooled, weights, tf.reduce_sum(weights[..., None] * contributions, axis=1)


def apply_mean_pooling(facts: tf.Tensor, fact_mask: tf.Tensor, relevance: Logits) -> tuple[tf.Tensor, ...]:
    """The ablation of `AttentionPooling`. It ignores `relevance`."""
    weights = tf.nn.softmax(tf.where(fact_mask, 0.0, MASK_VALUE))
    return tf.reduce_sum(weights[..., None] * facts, axis=1), weights, weights


class OptionScorer(tf_keras.layers.Layer):
    """Pools an option's fact vectors `[N, K, H]`, and projects the result to a score."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(name="option_scorer", dtype="float32")
        self._encoder_config = config.encoder
        self.pooling = AttentionPooling(config) if config.pooling == "filter" else apply_mean_pooling
        self.head = create_dense_layer("head", config.encoder.hidden_size, 1, bias=False)

    def call(
        self, facts: tf.Tensor, fact_mask: tf.Tensor, seed: tf.Tensor | None, priors: FactPriors = _NO_PRIORS
    ) -> OptionScores:
        pooled, weights, contributions = self.pooling(facts, fact_mask, priors.relevance)
        pooled = apply_dropout(pooled, self._encoder_config.dropout, seed, 2 * self._encoder_config.layer_count + 1)
        return OptionScores(self.head(pooled)[:, 0] + tf.reduce_sum(weights * priors.scores, axis=1), contributions)


def _gather_by_option(vectors: tf.Tensor, cls_indices: tf.Tensor) -> tf.Tensor:
    return tf.gather(vectors, tf.maximum(tf.reshape(cls_indices, [-1, tf.shape(cls_indices)[2]]), 0))
