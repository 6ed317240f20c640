"""The signatures that retrieval calls, as TensorFlow graphs. Each input and output has one row per text.

embed   text         ->  embedding [H], model, fingerprint
rerank  query, text  ->  logit, truncated, model
"""

import abc
from collections.abc import Callable

import tensorflow as tf
import tf_keras

from headhunter_tf.config.common import DEFAULT_EMBEDDING_MODEL
from headhunter_tf.modeling import serving, weights
from headhunter_tf.modeling.backbones.base import EncoderConfig
from headhunter_tf.modeling.encoder import Encoder
from headhunter_tf.modeling.head import PretrainedHead
from headhunter_tf.modeling.packing import Batch
from headhunter_tf.modeling.pretrained import PretrainedCheckpoint
from headhunter_tf.storage import paths
from headhunter_tf.tokenization.tokenizer import Tokenizer
from headhunter_tf.tokenization.vocabulary import Vocabulary, convert_tokenizer_json

EMBEDDING_WINDOW_TOKENS = 256
RERANKING_WINDOW_TOKENS = 512
CPU_MICROBATCH_TOKENS = 2048

_EXAMPLE_TEXTS = {"text": ["A refrigerator keeps milk cold.", "Cows eat grass."]}
_EMBEDDING_VERSION = 1  # Increment it whenever the same weights would give a different embedding.


class _EncoderServingModule(serving.ServingModule, abc.ABC):
    """Always float32, so that cached embeddings are valid for every precision of the reader."""

    def __init__(self, checkpoint: PretrainedCheckpoint[EncoderConfig], window_tokens: int, use_gpu: bool) -> None:
        super().__init__()
        self._name, self._vocabulary = checkpoint.name, _read_vocabulary(checkpoint)
        self._window_tokens = min(window_tokens, checkpoint.config.max_positions)
        self._token_budget = serving.GPU_MICROBATCH_TOKENS if use_gpu else CPU_MICROBATCH_TOKENS
        self.tokenizer = Tokenizer(self._vocabulary)
        self.model = tf_keras.layers.Layer()
        self.model.encoder = Encoder(checkpoint.config)
        self.export_metadata = {}

    def _map_windows(
        self, function: Callable[[Batch], tf.Tensor], prefixes: tf.RaggedTensor, tokens: tf.RaggedTensor, size: int
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Splits each row of `tokens` into windows, and applies `function` to `[CLS] prefix window [SEP]`.

        Returns the results `[R, size]`, and each window's row in `tokens`: `[R]`.
        """
        lengths, capacities = tokens.row_lengths(), self._window_tokens - 2 - prefixes.row_lengths()
        window_counts = tf.maximum(-(-lengths // capacities), 1)
        window_indices = tf.ragged.range(window_counts)
        row_ids, indices = window_indices.value_rowids(), window_indices.values
        # Windows of equal length, because a remainder of a few tokens would have no context.
        starts, ends = (
            tf.gather(lengths, row_ids) * boundary // tf.gather(window_counts, row_ids)
            for boundary in (indices, indices + 1)
        )
        offsets = tf.gather(tokens.row_starts(), row_ids)
        windows = tf.gather(tokens.values, tf.ragged.range(offsets + starts, offsets + ends))
        prefixes = tf.gather(prefixes, row_ids)
        cls, sep = (tf.fill([tf.size(row_ids), 1], id_) for id_ in (self._vocabulary.cls_id, self._vocabulary.sep_id))
        rows, prefix_lengths = tf.concat([cls, prefixes, windows, sep], axis=1), prefixes.row_lengths()

        def process_rows(row_indices: tf.Tensor) -> tf.Tensor:
            return function(_pack_rows(tf.gather(rows, row_indices), tf.gather(prefix_lengths, row_indices)))

        token_counts, results = tf.cast(rows.row_lengths(), tf.int32), tf.zeros([tf.size(row_ids), size])
        return serving.map_microbatches(process_rows, token_counts, self._token_budget, results), row_ids


class EmbeddingServingModule(_EncoderServingModule):
    """The mean of all hidden states of all windows of a text, as a unit vector."""

    example_inputs = _EXAMPLE_TEXTS

    def __init__(self, checkpoint: PretrainedCheckpoint[EncoderConfig], use_gpu: bool = False) -> None:
        super().__init__(checkpoint, EMBEDDING_WINDOW_TOKENS, use_gpu)
        with checkpoint.open_weights() as values:
            weights.assign_weights(self.model, values, checkpoint.name)
        self._fingerprint = paths.compute_fingerprint(checkpoint.fingerprint, self._window_tokens, _EMBEDDING_VERSION)

    def compute_outputs(self, text: tf.Tensor) -> dict[str, tf.Tensor]:
        def sum_hidden_states(batch: Batch) -> tf.Tensor:
            row_ids = tf.where(batch["attention_group_ids"] >= 0)[:, 0]
            return tf.math.segment_sum(self.model.encoder.encode_tokens(batch), row_ids)

        tokens = self.tokenizer(text)
        sums, row_ids = self._map_windows(
            sum_hidden_states, tokens[:, :0], tokens, self.model.encoder.config.hidden_size
        )
        return {
            "embedding": tf.math.l2_normalize(tf.math.segment_sum(sums, row_ids), axis=1),
            "model": tf.fill(tf.shape(text), self._name),
            "fingerprint": tf.fill(tf.shape(text), self._fingerprint),
        }


class RerankingServingModule(_EncoderServingModule):
    """The relevance of a text's best window to a query."""

    example_inputs = {"query": ["Where is milk kept?"] * 2} | _EXAMPLE_TEXTS

    def __init__(self, checkpoint: PretrainedCheckpoint[EncoderConfig], use_gpu: bool = False) -> None:
        super().__init__(checkpoint, RERANKING_WINDOW_TOKENS, use_gpu)
        assert checkpoint.head
        self._separator_count = checkpoint.head.separator_count
        self.model.head = PretrainedHead(checkpoint.head, checkpoint.config.hidden_size)
        with checkpoint.open_weights(include_head=True) as values:
            weights.assign_weights(self.model, values, checkpoint.name)

    def compute_outputs(self, query: tf.Tensor, text: tf.Tensor) -> dict[str, tf.Tensor]:
        query_tokens, max_query_tokens = self.tokenizer(query), self._window_tokens // 2
        separators = tf.fill([tf.size(query), self._separator_count], self._vocabulary.sep_id)
        logits, row_ids = self._map_windows(
            lambda batch: self.model.head.compute_logits(self.model.encoder, batch),
            tf.concat([query_tokens[:, :max_query_tokens], separators], axis=1),
            self.tokenizer(text),
            1,
        )
        return {
            "logit": tf.math.segment_max(logits[:, 0], row_ids),
            "truncated": tf.cast(query_tokens.row_lengths() > max_query_tokens, tf.int32),
            "model": tf.fill(tf.shape(text), self._name),
        }


def _read_vocabulary(checkpoint: PretrainedCheckpoint[EncoderConfig]) -> Vocabulary:
    """The default model's tokenizer.json is complete, so it needs no import of transformers, which takes seconds."""
    if checkpoint.name != DEFAULT_EMBEDDING_MODEL:
        return checkpoint.vocabulary
    spec = paths.read_json(paths.join(checkpoint.directory, "tokenizer.json"))
    ids = {token["content"]: token["id"] for token in spec["added_tokens"]}
    return convert_tokenizer_json(
        spec, checkpoint.directory, sorted(ids.values()), ids["[CLS]"], ids["[SEP]"], ids["[UNK]"]
    )


def _pack_rows(rows: tf.RaggedTensor, prefix_lengths: tf.Tensor) -> Batch:
    """The tokens after a nonempty prefix have type 1."""
    positions = tf.ragged.range(rows.row_lengths()).values
    prefix_ends = tf.gather(prefix_lengths, rows.value_rowids())
    return {
        "token_ids": rows.values,
        "type_ids": tf.cast((prefix_ends > 0) & (positions > prefix_ends), tf.int32),
        "positions": tf.cast(positions, tf.int32),
        "attention_group_ids": tf.cast(tf.sequence_mask(rows.row_lengths()), tf.int32) - 1,
        "cls_positions": tf.zeros([tf.size(prefix_lengths), 1], tf.int32),
    }
