"""Finds the tokens of a question, an option and its facts that share a stem."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from headhunter_tf.retrieval.bm25.stems import QUESTION_STOP_WORDS, extract_stems
from headhunter_tf.tokenization.vocabulary import Vocabulary

QUESTION, OPTION, FACT = range(3)
"""The roles of a text."""
FEATURE_COUNT = 3 * 2**3

_IGNORED_WORDS = QUESTION_STOP_WORDS | {"ed", "er", "es", "ing", "ly"}


class RowWords(NamedTuple):
    """The W distinct pairs of row and stem."""

    word_indices: tf.Tensor  # [T], into W
    role_mask: tf.Tensor  # [W, 3]: 1 for each role in which the word occurs in its row; all 0 for an ignored word


def create_stem_table(vocabulary: Vocabulary) -> np.ndarray:
    """Maps each token id to the lowest id with the same stem, or to 0 for punctuation, stop words and suffixes."""
    first_ids: dict[str, int] = {"": 0}
    stems = ("".join(extract_stems(piece.lstrip("Ġ"), _IGNORED_WORDS)) for piece in vocabulary.pieces)
    table = np.array([first_ids.setdefault(stem, token_id) for token_id, stem in enumerate(stems)], np.int32)
    table[vocabulary.special_ids] = 0
    return table


def find_row_words(stem_ids: tf.Tensor, row_ids: tf.Tensor, roles: tf.Tensor) -> RowWords:
    """Each argument is `[T]`."""
    unique_pairs, word_indices = tf.unique(encode_pairs(row_ids, stem_ids))
    token_roles = tf.one_hot(tf.where(stem_ids > 0, roles, -1), 3, dtype=tf.int32)
    return RowWords(word_indices, tf.math.unsorted_segment_max(token_roles, word_indices, tf.size(unique_pairs)))


def compute_exact_match_features(stem_ids: tf.Tensor, row_ids: tf.Tensor, roles: tf.Tensor) -> tf.Tensor:
    """Returns an id below FEATURE_COUNT for each token, from its role and the roles that have its stem in its row."""
    words = find_row_words(stem_ids, row_ids, roles)
    return roles * 2**3 + tf.gather(tf.reduce_sum(words.role_mask * [1, 2, 4], axis=1), words.word_indices)


def encode_pairs(high: tf.Tensor, low: tf.Tensor) -> tf.Tensor:
    """Packs two int32 tensors into one int64 tensor."""
    return tf.cast(high, tf.int64) * 2**32 + tf.cast(low, tf.int64)


def decode_pairs(pairs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    return pairs // 2**32, pairs % 2**32
