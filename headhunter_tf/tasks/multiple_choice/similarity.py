"""Scores from the bi-encoder's sentence embeddings, `[N, 2 + K, H]`: question, option and facts, at unit length."""

from typing import NamedTuple, TypeAlias

import tensorflow as tf
import tf_keras

from headhunter_tf.modeling.weights import create_dense_layer
from headhunter_tf.tasks.multiple_choice.config import ModelConfig, SimilarityConfig

Logits: TypeAlias = tf.Tensor | float


class FactPriors(NamedTuple):
    relevance: Logits = 0.0  # [N, K], added to the soft filter's logits
    scores: Logits = 0.0  # [N, K]: the option's score given each fact alone


def compute_priors(embeddings: tf.Tensor, config: ModelConfig) -> FactPriors:
    """Scores facts by cosine similarity, without weights, so the model gives useful answers before training."""
    scales = config.similarity
    question_similarity = tf.reduce_sum(embeddings[:, :1] * embeddings[:, 1:], axis=2)
    question_option, question_fact = question_similarity[:, :1], question_similarity[:, 1:]
    if not config.score_by_question_and_option:
        # Retrieval has ensured that the fact mentions the option.
        scores = scales.fact_scale * question_fact + scales.option_scale * question_option
        return FactPriors(scales.relevance_scale * question_fact, scores)
    option_fact = tf.reduce_sum(embeddings[:, 1:2] * embeddings[:, 2:], axis=2)
    return FactPriors(
        option_fact * (scales.general_relevance_scales[0] + scales.general_relevance_scales[1] * question_fact),
        question_fact * (scales.general_fact_scales[0] + scales.general_fact_scales[1] * option_fact),
    )


def scale_learning_rate(variable: tf.Variable, config: SimilarityConfig) -> tf.Tensor:
    """Returns `variable` times the multiplier, with the gradient of `variable` itself.

    Adam's step size is independent of the gradient's scale, and a scaled gradient would dominate clipping.
    """
    return variable + tf.stop_gradient((config.learning_rate_multiplier - 1) * variable)


class InteractionLayer(tf_keras.layers.Layer):
    """Builds each fact's vector from the element-wise products of question, option and fact embeddings."""

    def __init__(self, size: int, config: SimilarityConfig) -> None:
        super().__init__(name="comparison", dtype="float32")
        self._size, self._config = size, config
        self.projection = create_dense_layer("comparison/mix", 4 * size, size)
        self.similarity_weights = self.add_weight("comparison/worth/bias", [4], initializer="zeros")

    def call(self, embeddings: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the fact vectors `[N, K, H]`, and learned corrections `[N, K]` to `FactPriors.scores`."""
        facts = embeddings[:, 2:]
        question, option = (tf.broadcast_to(embeddings[:, index : index + 1], tf.shape(facts)) for index in (0, 1))
        products = [question * facts, option * facts, question * option]
        question_fact, option_fact, question_option = (tf.reduce_sum(product, axis=2) for product in products)
        similarities = tf.stack([question_fact, option_fact, question_option, 2 * question_fact * option_fact], axis=2)
        corrections = tf.reduce_sum(scale_learning_rate(self.similarity_weights, self._config) * similarities, axis=2)

        scale = self._size**0.5 / 2  # Gives the elements of a unit vector a standard deviation of 1/2.
        features = tf.concat([*(scale**2 * product for product in products), scale * option], axis=2)
        vectors = self.projection(tf.reshape(features, [-1, 4 * self._size]))
        return tf.reshape(vectors, [-1, tf.shape(facts)[1], self._size]), corrections
