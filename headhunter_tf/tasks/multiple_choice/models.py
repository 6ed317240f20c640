"""The multiple-choice models. Each maps a `Featurizer` batch to `ModelOutput`; a `seed` `[2]` enables dropout."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf
import tf_keras

from headhunter_tf.modeling.encoder import Encoder
from headhunter_tf.modeling.packing import MASK_VALUE, Batch
from headhunter_tf.modeling.pretrained import PretrainedCheckpoint
from headhunter_tf.modeling.weights import add_initial_weights
from headhunter_tf.tasks.multiple_choice.config import ModelConfig
from headhunter_tf.tasks.multiple_choice.late_interaction import BiEncoding
from headhunter_tf.tasks.multiple_choice.layers import BiEncoder, JointEncoder, OptionScorer, OptionScores, PairEncoder
from headhunter_tf.tasks.multiple_choice.similarity import FactPriors, InteractionLayer, compute_priors


class ModelOutput(NamedTuple):
    scores: tf.Tensor  # [B, O]; MASK_VALUE for a padding option
    fact_weights: tf.Tensor  # [B, O, K], of the encoded facts
    closed_book_scores: tf.Tensor | None = None  # [B, O]; only in training with the closed-book loss


class HeadhunterModel(tf_keras.layers.Layer):
    """The paper's model: encode each fact with question and option, apply interceptor and soft filter, and score."""

    def __init__(self, config: ModelConfig, encoder: Encoder) -> None:
        super().__init__(name="headhunter", dtype="float32")
        self.joint_encoder = JointEncoder(config, encoder)
        self.scorer = OptionScorer(config)

    def call(self, batch: Batch, seed: tf.Tensor | None = None) -> ModelOutput:
        facts = self.joint_encoder(batch, seed)  # [B * O, K, H]
        fact_mask = batch["cls_indices"] >= 0  # [B, O, K]
        return _group_by_question(self.scorer(facts, _flatten_options(fact_mask), seed), fact_mask)


class PretrainedHeadModel(tf_keras.layers.Layer):
    """The paper's model, with the scores of the checkpoint's trained head as priors."""

    def __init__(self, config: ModelConfig, encoder: Encoder) -> None:
        super().__init__(name="pretrained_head_model", dtype="float32")
        assert config.head
        self.pair_encoder = PairEncoder(config.head, encoder)
        self.scorer = OptionScorer(config)

    def call(self, batch: Batch, seed: tf.Tensor | None = None) -> ModelOutput:
        facts, scores = self.pair_encoder(batch, seed)
        fact_mask = batch["cls_indices"] >= 0
        options = self.scorer(facts, _flatten_options(fact_mask), seed, FactPriors(relevance=scores, scores=scores))
        return _group_by_question(options, fact_mask)


class BiEncoderModel(tf_keras.layers.Layer):
    """Encodes question, option and facts separately, and scores their similarities and interactions."""

    def __init__(self, config: ModelConfig, encoder: Encoder) -> None:
        super().__init__(name="bi_encoder_model", dtype="float32")
        self._config = config
        self.bi_encoder = BiEncoder(config, encoder)
        self.interaction = InteractionLayer(config.encoder.hidden_size, config.similarity)
        self.scorer = OptionScorer(config)

    def call(self, batch: Batch, seed: tf.Tensor | None = None) -> ModelOutput:
        encoding = self.bi_encoder(batch, seed)
        fact_mask = encoding.batch["cls_indices"][..., 2:] >= 0
        options = self._score_embeddings(encoding.embeddings, _flatten_options(fact_mask), seed)
        output = _group_by_question(self.bi_encoder.add_late_interaction(options, encoding), fact_mask)
        if seed is None or not self._config.closed_book_loss_weight:
            return output
        return output._replace(closed_book_scores=self._score_closed_book(encoding, fact_mask[..., :1], seed))

    def _score_embeddings(self, embeddings: tf.Tensor, fact_mask: tf.Tensor, seed: tf.Tensor | None) -> OptionScores:
        priors = compute_priors(embeddings, self._config)
        facts, corrections = self.interaction(embeddings)
        return self.scorer(facts, fact_mask, seed, priors._replace(scores=priors.scores + corrections))

    def _score_closed_book(self, encoding: BiEncoding, option_mask: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        """Scores each option as if it had no facts. No fact influenced its embedding, so nothing is encoded again."""
        pairs = encoding.embeddings[:, :2]
        # As in the layout, an option without facts serves as its own first fact.
        options = self._score_embeddings(tf.concat([pairs, pairs[:, 1:]], axis=1), _flatten_options(option_mask), seed)
        scores = self.bi_encoder.add_late_interaction(options, encoding._replace(embeddings=pairs)).scores
        return _group_by_question(options._replace(scores=scores), option_mask).scores


class HybridModel(tf_keras.layers.Layer):
    """The paper's model, with the bi-encoder's similarities as priors. One encoder serves both."""

    def __init__(self, config: ModelConfig, encoder: Encoder) -> None:
        super().__init__(name="hybrid_model", dtype="float32")
        self._config = config
        self.bi_encoder = BiEncoder(config, encoder)
        self.joint_encoder = JointEncoder(config, encoder)
        self.scorer = OptionScorer(config)

    def call(self, batch: Batch, seed: tf.Tensor | None = None) -> ModelOutput:
        encoding = self.bi_encoder(batch, seed)
        fact_mask = batch["cls_indices"] >= 0
        priors = compute_priors(encoding.embeddings, self._config)
        options = self.scorer(self.joint_encoder(batch, seed), _flatten_options(fact_mask), seed, priors)
        return _group_by_question(self.bi_encoder.add_late_interaction(options, encoding), fact_mask)


def create_model(config: ModelConfig, policy: str = "float32", recompute: bool = False) -> tf_keras.layers.Layer:
    model_class = (HybridModel if config.joint_layout else BiEncoderModel) if config.has_bi_encoder else HeadhunterModel
    encoder = Encoder(config.encoder, policy, recompute, config.freeze_embeddings)
    return PretrainedHeadModel(config, encoder) if config.head else model_class(config, encoder)


def create_initial_weights(
    model: tf_keras.layers.Layer, checkpoint: PretrainedCheckpoint, seed: int
) -> dict[str, np.ndarray]:
    """Returns all weights by name. With a trained head, the new layers do not affect the scores until they train."""
    has_head = isinstance(model, PretrainedHeadModel)
    values = add_initial_weights(model, checkpoint.read_weights(include_head=has_head), seed)
    output_kernels = ("head/kernel", "soft_filter/relevance/kernel") if has_head else ()
    return values | {name: np.zeros_like(values[name]) for name in output_kernels}


def _flatten_options(values: tf.Tensor) -> tf.Tensor:
    return tf.reshape(values, [-1, tf.shape(values)[2]])


def _group_by_question(options: OptionScores, fact_mask: tf.Tensor) -> ModelOutput:
    shape = tf.shape(fact_mask)
    scores = tf.where(tf.reduce_any(fact_mask, axis=2), tf.reshape(options.scores, shape[:2]), MASK_VALUE)
    return ModelOutput(scores, tf.where(fact_mask, tf.reshape(options.fact_weights, shape), 0.0))
