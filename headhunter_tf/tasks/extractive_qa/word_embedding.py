"""BiDAF's word embedding, in each variant of Culhane's study of subword embeddings."""

import tensorflow as tf
import tf_keras

from headhunter_tf.modeling.layers.dropout import apply_dropout
from headhunter_tf.modeling.packing import Batch
from headhunter_tf.modeling.weights import create_dense_layer
from headhunter_tf.tasks.extractive_qa.config import BidafConfig
from headhunter_tf.tasks.extractive_qa.tokens import MAX_WORD_BYTES, MAX_WORD_SUBWORDS, WORD_SHAPES

CHARACTER_SIZE, CHARACTER_KERNEL_SIZE = 16, 5
SUBWORD_SIZE, SUBWORD_KERNEL_SIZE = 32, 3
SHAPE_SIZE = 8


class SymbolEncoder(tf_keras.layers.Layer):
    """Embeds a word's `characters` or `subwords` (`feature`), convolves them, and max-pools or concatenates them."""

    def __init__(self, feature: str, config: BidafConfig) -> None:
        super().__init__(name=f"embedding/{feature}", dtype="float32")
        self._pooled = getattr(config, feature) == "pooled"
        symbol_count, symbol_size, length, self._kernel_size = {
            "characters": (256, CHARACTER_SIZE, MAX_WORD_BYTES, CHARACTER_KERNEL_SIZE),
            "subwords": (
                config.subword_count,
                SUBWORD_SIZE,
                MAX_WORD_SUBWORDS,
                SUBWORD_KERNEL_SIZE if self._pooled else 1,
            ),
        }[feature]
        self._frame_count = length - self._kernel_size + 1
        self._frame_size = config.hidden_size if self._pooled else symbol_size
        self.output_size = self._frame_size * (1 if self._pooled else self._frame_count)
        self.table = self.add_weight(f"{self.name}/table", [symbol_count, symbol_size], initializer="zeros")
        self.convolution = None
        if self._kernel_size > 1:  # Concatenated subwords have no convolution.
            input_size = self._kernel_size * symbol_size
            self.convolution = create_dense_layer(f"{self.name}/convolution", input_size, self._frame_size)

    def call(self, ids: tf.Tensor) -> tf.Tensor:
        """Maps `ids` `[D, length]`, with -1 for padding, to `[D, output_size]`."""
        vectors = tf.gather(self.table, tf.maximum(ids, 0)) * tf.cast(ids >= 0, tf.float32)[..., None]
        if self.convolution is not None:
            # On a CPU, one matrix multiplication is faster than a convolution this small.
            frames = tf.concat([vectors[:, shift : shift + self._frame_count] for shift in range(self._kernel_size)], 2)
            vectors = tf.nn.relu(self.convolution(tf.reshape(frames, [-1, frames.shape[2]])))
            vectors = tf.reshape(vectors, [-1, self._frame_count, self._frame_size])
        return tf.reduce_max(vectors, axis=1) if self._pooled else tf.reshape(vectors, [-1, self.output_size])


class WordEmbedding(tf_keras.layers.Layer):
    """A projection and two highway layers over a word's concatenated embeddings, run once for each distinct word."""

    def __init__(self, config: BidafConfig, word_features: bool) -> None:
        super().__init__(name="embedding", dtype="float32")
        self._dropout = config.dropout
        size, shape = config.hidden_size, [1 + config.word_count, config.word_size]
        self.frozen = self.add_weight("embedding/frozen", shape, initializer="zeros", trainable=False)
        self.tuned = self.add_weight("embedding/tuned", shape, initializer="zeros") if config.trainable_words else None
        self.shapes = None
        if word_features:
            self.shapes = self.add_weight("embedding/shapes/table", [len(WORD_SHAPES), SHAPE_SIZE], initializer="zeros")
        features = [feature for feature in ("characters", "subwords") if getattr(config, feature) != "none"]
        self.symbol_encoders = {feature: SymbolEncoder(feature, config) for feature in features}
        symbols_size = sum(encoder.output_size for encoder in self.symbol_encoders.values())
        mlp_sizes = [symbols_size, size] if config.join == "mlp" else []
        self.mlp = [create_dense_layer(f"embedding/mlp_{depth}", width, size) for depth, width in enumerate(mlp_sizes)]
        words_size = config.word_size * (1 + config.trainable_words) + SHAPE_SIZE * word_features
        input_size = words_size + (size if self.mlp else symbols_size)
        self.projection = create_dense_layer("embedding/projection", input_size, size)
        self.highways = [create_dense_layer(f"embedding/highway_{depth}", size, 2 * size) for depth in range(2)]

    def call(self, batch: Batch, seed: tf.Tensor | None) -> tf.Tensor:
        """Returns `[D, H]` for the D distinct words of `batch`."""
        tables = [(self.frozen, "word_ids"), (self.tuned, "word_ids"), (self.shapes, "shape_ids")]
        vectors = [tf.gather(table, tf.maximum(batch[key], 0)) for table, key in tables if table is not None]
        symbol_vectors = [encoder(batch[feature]) for feature, encoder in self.symbol_encoders.items()]
        for layer in self.mlp:
            symbol_vectors = [tf.nn.relu(layer(tf.concat(symbol_vectors, axis=1)))]
        hidden = self.projection(apply_dropout(tf.concat(vectors + symbol_vectors, axis=1), self._dropout / 2, seed, 0))
        for highway in self.highways:
            gate, transformed = tf.split(highway(hidden), 2, axis=1)
            hidden += tf.sigmoid(gate) * (tf.nn.relu(transformed) - hidden)
        return hidden
