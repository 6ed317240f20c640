"""Late interaction, as in ColBERT: each question token is matched with its most similar option and fact tokens.

With sentence embeddings one fact dominates an option's score. Here facts that match different words add up.
"""

from typing import NamedTuple

import tensorflow as tf
import tf_keras

from headhunter_tf.modeling.packing import Batch, get_row_indices
from headhunter_tf.modeling.weights import create_dense_layer
from headhunter_tf.tasks.multiple_choice.config import SimilarityConfig
from headhunter_tf.tasks.multiple_choice.similarity import scale_learning_rate

_FEATURE_COUNT = 4


class BiEncoding(NamedTuple):
    batch: Batch
    token_states: tf.Tensor  # [T, H]
    embeddings: tf.Tensor  # [N, 2 + K, H]: unit vectors of question, option and facts


class _Row(NamedTuple):
    states: tf.Tensor  # [N, L, H]
    stem_ids: tf.Tensor  # [N, L]; 0 for stop words, punctuation and padding
    group_ids: tf.Tensor  # [N, L]


class LateInteractionScorer(tf_keras.layers.Layer):
    def __init__(self, size: int, config: SimilarityConfig) -> None:
        super().__init__(name="coverage", dtype="float32")
        self._config = config
        self.feature_weights = self.add_weight("coverage/worth/bias", [_FEATURE_COUNT], initializer="zeros")
        self.token_feature_weights = create_dense_layer("coverage/by_word", size, _FEATURE_COUNT, bias=False)

    def call(self, encoding: BiEncoding) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns a term of each option's score `[N]`, and the part of the question that each fact matches `[N, K]`.

        Facts beyond the last of `encoding.embeddings` are ignored.
        """
        sharpness, scale = self._config.late_interaction_sharpness, self._config.late_interaction_scale
        embeddings, question, candidate = encoding.embeddings, _gather_row(encoding, 0), _gather_row(encoding, 1)
        # For each content token of the option's row, its text: the option or one of the facts. [N, L, 1 + K]
        text_indices = tf.where(candidate.stem_ids > 0, candidate.group_ids - 1, -1)
        text_mask = tf.one_hot(text_indices, tf.shape(embeddings)[1] - 1)

        def find_exact_matches(row: _Row) -> tf.Tensor:
            is_same_stem = tf.cast(row.stem_ids[:, :, None] == candidate.stem_ids[:, None, :], tf.float32)
            return tf.minimum(is_same_stem @ text_mask, 1.0)  # [N, L, 1 + K]

        question_states, candidate_states = (tf.math.l2_normalize(row.states, axis=2) for row in (question, candidate))
        similarities = tf.matmul(question_states, candidate_states, transpose_b=True)
        max_similarity = tf.math.log1p(tf.exp(sharpness * similarities) @ text_mask) / sharpness  # [N, L, 1 + K]

        # A fact's matches are discounted by how far it concerns the option, lexically or semantically.
        option_mask = text_mask[..., :1]
        option_overlap = tf.reduce_sum(find_exact_matches(candidate) * option_mask, axis=1)
        option_overlap /= tf.maximum(tf.reduce_sum(option_mask, axis=1), 1.0)
        option_similarity = tf.reduce_sum(embeddings[:, 1:2] * embeddings[:, 1:], axis=2)
        lexical, semantic = (max_similarity * discount[:, None] for discount in (option_overlap, option_similarity))
        features = [find_exact_matches(question)[..., 0], max_similarity[..., 0]]
        features += [tf.reduce_max(lexical, axis=2), tf.reduce_max(semantic, axis=2)]

        # A sentence encoder gives important words the longest vectors.
        importance = tf.where(question.stem_ids > 0, tf.reduce_sum(tf.square(question.states), axis=2), 0.0)
        importance = tf.math.divide_no_nan(importance, tf.reduce_sum(importance, axis=1, keepdims=True))[..., None]
        feature_weights = scale_learning_rate(self.feature_weights, self._config)
        feature_weights = scale * (feature_weights + self.token_feature_weights(question_states) * scale)
        scores = tf.reduce_sum(importance * feature_weights * tf.stack(features, axis=2), axis=[1, 2])
        has_words = tf.reduce_max(text_mask, axis=1, keepdims=True) > 0
        attributions = tf.where(has_words, tf.nn.softmax(sharpness * (lexical + semantic) / 2), 0.0)
        return scores, tf.reduce_sum(importance * attributions[..., 1:], axis=1)


def _gather_row(encoding: BiEncoding, text_index: int) -> _Row:
    """Returns, for each option, the row that holds its question (`text_index` 0) or the option itself (1)."""
    batch = encoding.batch
    cls_indices = tf.maximum(tf.reshape(batch["cls_indices"][..., text_index], [-1]), 0)
    rows = cls_indices // tf.shape(batch["cls_positions"])[1]
    tokens = tf.gather(get_row_indices(batch["attention_group_ids"]), rows)
    group_ids = tf.gather(batch["attention_group_ids"], rows)
    stem_ids = tf.where(group_ids > 0, tf.gather(tf.maximum(batch["stem_ids"], 0), tokens), 0)
    return _Row(tf.gather(encoding.token_states, tokens), stem_ids, group_ids)
