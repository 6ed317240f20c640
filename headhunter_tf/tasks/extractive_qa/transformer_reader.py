"""The span head on a pretrained encoder, whose input is `[CLS] question [SEP] passage [SEP]`."""

from collections import ChainMap
from collections.abc import Mapping

import msgspec
import numpy as np
import tensorflow as tf
import tf_keras

from headhunter_tf.modeling.backbones.base import EncoderConfig
from headhunter_tf.modeling.encoder import Encoder
from headhunter_tf.modeling.head import PretrainedHead
from headhunter_tf.modeling.packing import Batch
from headhunter_tf.modeling.weights import add_initial_weights
from headhunter_tf.tasks.extractive_qa.config import ReaderConfig
from headhunter_tf.tasks.extractive_qa.span_head import SpanHead, normalize_span_logits
from headhunter_tf.tasks.extractive_qa.tokens import Tokens
from headhunter_tf.tasks.extractive_qa.windows import MATCH_LEVEL_COUNT, Windows, gather_padded_tokens
from headhunter_tf.tokenization.vocabulary import Vocabulary


class TransformerReader(tf_keras.layers.Layer):
    """A token's type id encodes its segment (question or passage) and, with `word_features`, its match level."""

    cpu_training_microbatch_tokens = 1600
    cpu_inference_microbatch_tokens = 2048
    sorted_update_count = 1  # Packed sequences have no padding for sorting by length to remove.

    def __init__(self, config: ReaderConfig, vocabulary: Vocabulary, policy: str, recompute: bool) -> None:
        super().__init__(name="reader", dtype="float32")
        body = config.body
        assert isinstance(body, EncoderConfig)
        self._cls_id, self._sep_id = vocabulary.cls_id, vocabulary.sep_id
        self._separator_count = config.separator_count
        self._level_count = MATCH_LEVEL_COUNT if config.word_features else 1
        self.encoder = Encoder(msgspec.structs.replace(body, token_types=2 * self._level_count), policy, recompute)
        self.head = PretrainedHead(config.head, body.hidden_size) if config.head else SpanHead(body.hidden_size)

    def call(self, batch: Batch, seed: tf.Tensor | None = None) -> tf.Tensor:
        """Returns `SpanHead`'s log probabilities for a `batch` from `create_batch`. `seed` `[2]` enables dropout."""
        states, token_mask = self.encoder.encode_tokens(batch, seed), batch["passage_indices"] >= 0
        if isinstance(self.head, PretrainedHead):
            indices = tf.concat([batch["row_starts"][:, None], batch["passage_indices"]], axis=1)
            logits = tf.gather(self.head(states), tf.maximum(indices, 0))  # [R, 1+L, 2]
            return normalize_span_logits(tf.transpose(logits, [0, 2, 1]), token_mask)
        passage_states = tf.gather(states, tf.maximum(batch["passage_indices"], 0))
        cls_states = tf.gather(states, tf.maximum(batch["row_starts"], 0))
        return self.head(passage_states, passage_states, cls_states, token_mask)

    def create_batch(self, tokens: Tokens, windows: Windows) -> Batch:
        """Returns the encoder's packed batch, with `passage_indices` `[R, L]` and `row_starts` `[R]` into it."""
        question, passage = gather_padded_tokens(tokens, windows)
        zero = tf.zeros_like(windows.start)[:, None]
        separator, prefix_count = zero + self._sep_id, 1 + self._separator_count
        separators = [separator] * self._separator_count
        ids = tf.concat([zero + self._cls_id, question.ids, *separators, passage.ids, separator], axis=1)
        segments = tf.cast(tf.range(tf.shape(ids)[1]) >= tf.shape(question.ids)[1] + prefix_count, tf.int32)
        levels = tf.concat([zero, question.match_levels, *[zero] * len(separators), passage.match_levels, zero], axis=1)
        # Cropped tokens keep their positions in the uncropped window, so that every position embedding is trained.
        positions = tf.cumsum(tf.cast(ids >= 0, tf.int32), 1, exclusive=True) + segments * windows.crop_offset[:, None]
        non_pad, row_starts = tf.where(ids >= 0), tf.cumsum(windows.token_counts, exclusive=True)
        passage_starts = row_starts + windows.question_length + prefix_count
        passage_indices = passage_starts[:, None] + tf.range(tf.shape(passage.ids)[1])
        return {
            "token_ids": tf.gather_nd(ids, non_pad),
            "type_ids": tf.gather_nd(segments * self._level_count + tf.minimum(levels, self._level_count - 1), non_pad),
            "positions": tf.gather_nd(positions, non_pad),
            "attention_group_ids": tf.sequence_mask(windows.token_counts, dtype=tf.int32) - 1,
            "passage_indices": tf.where(passage.ids >= 0, passage_indices, -1),
            "row_starts": row_starts,
        }

    def create_initial_weights(self, pretrained: Mapping[str, np.ndarray], seed: int) -> dict[str, np.ndarray]:
        """Returns all weights by name: those of `pretrained`, and random ones for a new head."""
        return add_initial_weights(self, self.add_type_embeddings(pretrained, seed), seed)

    def add_type_embeddings(self, pretrained: Mapping[str, np.ndarray], seed: int = 0) -> Mapping[str, np.ndarray]:
        """Returns a view of `pretrained` with an embedding for each type id, near that of its segment."""
        segments = pretrained["encoder/types"].take([0, 1], axis=0, mode="clip")  # RoBERTa has only one.
        # The offset along one random direction grows with the match level, so matches are visible from step 0.
        # With a trained head it is zero, so that step 0 is the checkpoint.
        scale = 0 if isinstance(self.head, PretrainedHead) else pretrained["encoder/words"].std() / 4
        direction = np.random.default_rng(seed).normal(0, scale, segments.shape[1])
        offsets = np.sqrt(np.arange(self._level_count) / MATCH_LEVEL_COUNT)[:, None] * direction
        types = (segments[:, None] + offsets).reshape(2 * self._level_count, -1).astype(np.float32)
        return ChainMap({"encoder/types": types}, pretrained)  # type: ignore[arg-type]
