"""Bidirectional attention flow (Seo et al. 2016): embedding, encoder, attention, modelling layers and span head."""

from collections.abc import Mapping

import numpy as np
import tensorflow as tf
import tf_keras

from headhunter_tf.modeling.layers.dropout import apply_dropout
from headhunter_tf.modeling.packing import MASK_VALUE, Batch
from headhunter_tf.modeling.weights import create_dense_layer, get_named_weights
from headhunter_tf.tasks.extractive_qa.attention_flow import AttentionFlow
from headhunter_tf.tasks.extractive_qa.config import BidafConfig
from headhunter_tf.tasks.extractive_qa.recurrent import BidirectionalRnn
from headhunter_tf.tasks.extractive_qa.span_head import SpanHead
from headhunter_tf.tasks.extractive_qa.tokens import Tokens
from headhunter_tf.tasks.extractive_qa.windows import MATCH_LEVEL_COUNT, Windows, gather_padded_tokens
from headhunter_tf.tasks.extractive_qa.word_embedding import WordEmbedding

# A match of a rare word is more informative, and GloVe's word ids are frequency ranks. Bucket 0 is unknown words.
RANK_BOUNDARIES = (1, 10, 30, 100, 300, 1000, 3000, 10000)


class Bidaf(tf_keras.layers.Layer):
    """Unlike the paper, projects the attention output from 8H to 2H, which halves the cost of the next layer.

    `word_features` adds embeddings of each token's word shape and match level.
    """

    # An RNN is fastest on many rows at once, and computes over padding, which sorting by length minimises.
    cpu_training_microbatch_tokens = 8192
    cpu_inference_microbatch_tokens = 4096
    sorted_update_count = 64

    def __init__(self, config: BidafConfig, word_features: bool) -> None:
        super().__init__(name="reader", dtype="float32")
        self.config = config
        size, rnn = config.hidden_size, config.rnn
        self.embedding = WordEmbedding(config, word_features)
        match_shape = [(len(RANK_BOUNDARIES) + 1) * MATCH_LEVEL_COUNT, size]
        self.match_table = self.add_weight("matches/table", match_shape, initializer="zeros") if word_features else None
        self.encoder = BidirectionalRnn("recurrent/encoder", rnn, size, size)
        self.attention = AttentionFlow(2 * size)
        self.attention_projection = create_dense_layer("narrow", 8 * size, 2 * size)
        self.modelling = [BidirectionalRnn(f"recurrent/modelling_{depth}", rnn, 2 * size, size) for depth in range(2)]
        self.end_rnn = BidirectionalRnn("recurrent/ending", rnn, 2 * size, size)
        self.null_projection = create_dense_layer("nothing", 4 * size, 4 * size)
        self.head = SpanHead(4 * size)

    def call(self, batch: Batch, seed: tf.Tensor | None = None) -> tf.Tensor:
        """Returns `SpanHead`'s log probabilities for a `batch` from `create_batch`. `seed` `[2]` enables dropout."""
        rate, mask, question_mask = self.config.dropout, batch["passage"] >= 0, batch["question"] >= 0
        word_vectors = self.embedding(batch, seed)
        passage = apply_dropout(self._encode_text(word_vectors, batch, "passage"), rate, seed, 1)
        question = apply_dropout(self._encode_text(word_vectors, batch, "question"), rate, seed, 2)
        attended = self.attention_projection(self.attention(passage, question, mask, question_mask))
        hidden = attended = apply_dropout(tf.nn.relu(attended), rate, seed, 3)  # [R, L, 2H]
        for depth, layer in enumerate(self.modelling):
            hidden = apply_dropout(layer(hidden, mask), rate, seed, 4 + depth)
        start_states, end_states = (tf.concat([attended, states], 2) for states in (hidden, self.end_rnn(hidden, mask)))
        pooled = tf.concat([_max_pool(hidden, mask), _max_pool(question, question_mask)], axis=1)
        return self.head(start_states, end_states, tf.nn.relu(self.null_projection(pooled)), mask)

    def _encode_text(self, word_vectors: tf.Tensor, batch: Batch, key: str) -> tf.Tensor:
        word_indices = tf.maximum(batch[key], 0)
        embedded = tf.gather(word_vectors, word_indices)
        if self.match_table is not None:
            buckets = tf.reduce_sum(tf.cast(batch["word_ids"][:, None] >= RANK_BOUNDARIES, tf.int32), axis=1)
            levels = tf.maximum(batch[f"{key}_match_levels"], 0)
            embedded += tf.gather(self.match_table, tf.gather(buckets, word_indices) * MATCH_LEVEL_COUNT + levels)
        return self.encoder(embedded, batch[key] >= 0)

    def create_batch(self, tokens: Tokens, windows: Windows) -> Batch:
        """Returns the features of the distinct words in `windows`, and `question` and `passage` as indices of them."""
        question, passage = gather_padded_tokens(tokens, windows)
        ids, question_length = tf.concat([question.ids, passage.ids], axis=1), tf.shape(question.ids)[1]
        unique_ids, indices = tf.unique(tf.reshape(tf.maximum(ids, 0), [-1]))
        indices = tf.where(ids >= 0, tf.reshape(indices, tf.shape(ids)), -1)
        return {
            **{name: tf.gather(feature, unique_ids) for name, feature in tokens.word_features.items()},
            "question": indices[:, :question_length],
            "passage": indices[:, question_length:],
            "question_match_levels": question.match_levels,
            "passage_match_levels": passage.match_levels,
        }

    def create_initial_weights(self, pretrained: Mapping[str, np.ndarray], seed: int) -> dict[str, np.ndarray]:
        """Returns all weights by name. `pretrained` has `word_vectors` `[word_count, word_size]`."""
        rng, size, weights = np.random.default_rng(seed), self.config.hidden_size, {}
        for name, variable in sorted(get_named_weights(self).items()):
            value = weights[name] = np.zeros(variable.shape, np.float32)
            if name in ("embedding/frozen", "embedding/tuned"):
                value[1:] = pretrained["word_vectors"]
            elif name.endswith("/table"):
                value[:] = rng.normal(0, 0.3, value.shape)
            elif name.endswith("/kernel"):
                value[:] = rng.normal(0, value.shape[-2] ** -0.5, value.shape)
            elif name == "attention/similarity":
                value[2] = 8 / size**0.5  # A dot product, so that similar words attend to each other from step 0.
            elif name.startswith("recurrent/"):
                value[:, 2 * size : 3 * size] = 1  # The bias of the LSTM's forget gate or the GRU's update gate.
        return weights


def _max_pool(states: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    """Reduces `states` `[R, L, H]` to `[R, H]`. A fully masked row gives -1."""
    return tf.maximum(tf.reduce_max(states + tf.where(mask, 0.0, MASK_VALUE)[..., None], axis=1), -1.0)
