"""The tokenizer, in TensorFlow ops, so that training and exports share it.

Its ids equal those of the checkpoint's own tokenizer, except that `[SEP]` or `</s>` in a text is ordinary text.
"""

import base64
import functools
from typing import Any

import tensorflow as tf
import tensorflow_text
from sentencepiece import sentencepiece_model_pb2

from headhunter_tf.tokenization.pretokenizers import ADDED_TOKEN_PREFIX, MAX_WORD_CHARS, PRETOKENIZERS
from headhunter_tf.tokenization.vocabulary import Vocabulary

# A size, an empty trie and no replacements. Without any character map, SentencePiece logs a notice to stderr.
_IDENTITY_CHARACTER_MAP = (1024).to_bytes(4, "little") + bytes(1024 + 1)


class Tokenizer(tf.Module):
    """Converts texts `[N]` to ragged int32 ids `[N, (tokens)]`, without special tokens."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__()
        self._split_words = functools.partial(PRETOKENIZERS[vocabulary.algorithm], vocabulary=vocabulary)
        self._subword_tokenizer = _create_subword_tokenizer(vocabulary)

    def __call__(self, texts: tf.Tensor) -> tf.RaggedTensor:
        words = self._split_words(texts)
        # Most words repeat, and tokenizing a word costs more than a gather.
        unique_words, word_indices = tf.unique(words.values)
        subwords = tf.gather(self._subword_tokenizer.tokenize(unique_words), word_indices)
        row_splits = tf.gather(subwords.row_splits, words.row_splits)
        return tf.RaggedTensor.from_row_splits(subwords.values, row_splits, validate=False)


def _create_subword_tokenizer(vocabulary: Vocabulary) -> Any:
    pieces = vocabulary.pieces
    if vocabulary.algorithm == "WordPiece":
        return tensorflow_text.FastWordpieceTokenizer(
            pieces,
            max_bytes_per_word=4 * MAX_WORD_CHARS,
            token_out_type=tf.int32,
            unknown_token=pieces[vocabulary.unknown_id],
            no_pretokenization=True,
        )
    model = sentencepiece_model_pb2.ModelProto()
    model.normalizer_spec.precompiled_charsmap = base64.b64decode(vocabulary.character_map) or _IDENTITY_CHARACTER_MAP
    if vocabulary.algorithm == "BPE":
        model.trainer_spec.model_type = model.trainer_spec.BPE
        model.normalizer_spec.add_dummy_prefix = False
        model.normalizer_spec.remove_extra_whitespaces = False
        model.normalizer_spec.escape_whitespaces = False
        # GPT-2 maps unprintable bytes to the characters from 256 on. NUL stays mapped, since no piece may contain it.
        unprintable = [*range(33), *range(127, 161), 173]
        to_latin_1 = {256 + rank: byte for rank, byte in enumerate(unprintable) if byte}
        pieces = [piece.translate(to_latin_1) for piece in pieces]
    types = sentencepiece_model_pb2.ModelProto.SentencePiece
    special_types = dict.fromkeys(vocabulary.special_ids, types.CONTROL) | {vocabulary.unknown_id: types.UNKNOWN}
    for token_id in vocabulary.added_ids:
        pieces[token_id] = ADDED_TOKEN_PREFIX + vocabulary.pieces[token_id]
        special_types[token_id] = types.USER_DEFINED
    for token_id, (piece, score) in enumerate(zip(pieces, vocabulary.scores, strict=True)):
        model.pieces.add(piece=piece, score=score, type=special_types.get(token_id, types.NORMAL))
    return tensorflow_text.SentencepieceTokenizer(model.SerializeToString())
