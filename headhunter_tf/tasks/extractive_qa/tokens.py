"""The readers' in-graph tokenizers. A token has the offsets of its word, so an answer consists of whole words."""

from typing import NamedTuple

import tensorflow as tf
import tensorflow_text

from headhunter_tf.modeling.packing import Batch
from headhunter_tf.tokenization.patterns import IDEOGRAPHS, WHITESPACE
from headhunter_tf.tokenization.tokenizer import Tokenizer
from headhunter_tf.tokenization.vocabulary import Vocabulary

MAX_WORD_BYTES = 16
MAX_WORD_SUBWORDS = 6
# A word's shape id is the index of the first pattern that matches it.
WORD_SHAPES = (r"\p{Ll}+", r"\p{Lu}\p{Ll}*", r"\p{Lu}+", r"(1\d|20)\d\ds?", r"[\d.,]*\d", r".*\d.*", r"\pL+", "(?s).*")
# A number with its separators, a possessive, a run of letters and digits, or any other single character.
_WORD_PATTERN = rf"\d+(?:[.,]\d+)+|['’]s\b|[^{WHITESPACE}\p{{P}}\p{{S}}\p{{Cc}}{IDEOGRAPHS}]+|[^{WHITESPACE}]"
_ISOLATED_CHARACTERS = rf"\p{{P}}!-/:-@\[-`{{-~{IDEOGRAPHS}"
# A chunk is text that the tokenizer encodes independently of its neighbours. The shorter it is, the less normalization
# can shift the offsets in it.
_CHUNK_PATTERNS = {"WordPiece": f"[^{WHITESPACE}{_ISOLATED_CHARACTERS}]+|[^{WHITESPACE}]"}
_DEFAULT_CHUNK_PATTERN = f"[^{WHITESPACE}]+"


class Tokens(NamedTuple):
    """The concatenated tokens of several texts: N tokens of D distinct words."""

    starts: tf.Tensor  # [texts]
    lengths: tf.Tensor  # [texts]
    ids: tf.Tensor  # [N]: a subword id, or an index into word_features
    match_keys: tf.Tensor  # [N, 3]: ids of the word's stem, lowercase form and exact form
    byte_offsets: tf.Tensor  # [N, 2]: the word's start and exclusive end in its text
    word_features: Batch  # each [D, ...]; empty for subword tokens


class SubwordTokenizer(tf.Module):
    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__()
        self._tokenizer = Tokenizer(vocabulary)

    def __call__(self, texts: tf.Tensor) -> Tokens:
        words, unique_words = _split_words(texts)
        # Byte-level BPE tokenizes a word differently after a space, so each word has two forms.
        follows_space = words.byte_offsets[:, 0] > tf.roll(words.byte_offsets[:, 1], 1, 0)
        form_ids, form_indices = tf.unique(2 * words.ids + tf.cast(follows_space, tf.int32))
        forms = tf.gather(["", " "], form_ids % 2) + tf.gather(unique_words, form_ids // 2)
        subwords = tf.gather(self._tokenizer(forms), form_indices).with_row_splits_dtype(tf.int32)
        starts, ends = (tf.gather(subwords.row_splits, words.starts + offset) for offset in (0, words.lengths))
        keys, offsets = (tf.gather(field, subwords.value_rowids()) for field in (words.match_keys, words.byte_offsets))
        return Tokens(starts, ends - starts, subwords.values, keys, offsets, {})


class ReferenceTokenizer(tf.Module):
    """Its ids are those of the checkpoint's own tokenizer, with each run of whitespace as one space."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__()
        self._tokenizer = Tokenizer(vocabulary)
        self._unknown_id = vocabulary.unknown_id
        self._chunk_pattern = _CHUNK_PATTERNS.get(vocabulary.algorithm, _DEFAULT_CHUNK_PATTERN)
        self._piece_byte_counts = tf.constant(_count_piece_bytes(vocabulary))

    def __call__(self, texts: tf.Tensor) -> Tokens:
        chunks, chunk_starts, chunk_ends = _split_with_offsets(texts, self._chunk_pattern)
        follows_chunk = tf.ragged.range(chunks.row_lengths()).values > 0
        subwords = self._tokenizer(tf.where(follows_chunk, " ", "") + chunks.values).with_row_splits_dtype(tf.int32)

        # Offsets into the concatenation of `texts` increase monotonically, so one search finds each token's words.
        text_starts = tf.cumsum(tf.strings.length(texts), exclusive=True)
        chunk_indices, byte_counts = subwords.value_rowids(), tf.gather(self._piece_byte_counts, subwords.values)
        chunk_start, chunk_end = (
            tf.gather(offsets + tf.gather(text_starts, chunks.value_rowids()), chunk_indices)
            for offsets in (chunk_starts, chunk_ends)
        )
        # The unknown tokens of a chunk share the bytes that its other tokens do not cover.
        is_unknown = tf.cast(subwords.values == self._unknown_id, tf.int32)
        known_bytes, unknown_counts = (
            tf.gather(tf.reduce_sum(subwords.with_values(values), axis=1), chunk_indices)
            for values in (byte_counts, is_unknown)
        )
        byte_counts += is_unknown * (
            tf.maximum(chunk_end - chunk_start - known_bytes, 0) // tf.maximum(unknown_counts, 1)
        )
        preceding_bytes = tf.cumsum(byte_counts, exclusive=True)
        preceding_bytes -= tf.gather(preceding_bytes, tf.gather(subwords.row_splits, chunk_indices))
        # Normalization can change a chunk's length, so the offsets are clipped to it.
        starts = tf.minimum(chunk_start + preceding_bytes, chunk_end - 1)
        ends = tf.clip_by_value(starts + byte_counts, starts + 1, chunk_end)

        words, _ = _split_words(texts)
        word_ends = words.byte_offsets[:, 1] + tf.repeat(text_starts, words.lengths)
        first_words, last_words = (tf.searchsorted(word_ends, offsets, "right") for offsets in (starts, ends - 1))
        offsets = [tf.gather(words.byte_offsets[:, 0], first_words), tf.gather(words.byte_offsets[:, 1], last_words)]
        splits, keys = tf.gather(subwords.row_splits, chunks.row_splits), tf.gather(words.match_keys, first_words)
        return Tokens(splits[:-1], splits[1:] - splits[:-1], subwords.values, keys, tf.stack(offsets, axis=1), {})


class WordTokenizer(tf.Module):
    """Its word features are `word_ids` (0 if unknown), `shape_ids`, `characters` and, with `vocabulary`, `subwords`."""

    def __init__(self, words: list[str], vocabulary: Vocabulary | None) -> None:
        super().__init__()
        initializer = tf.lookup.KeyValueTensorInitializer(tf.constant(words), tf.range(1, len(words) + 1))
        self._table = tf.lookup.StaticHashTable(initializer, default_value=0)
        self._tokenizer = vocabulary and Tokenizer(vocabulary)

    def __call__(self, texts: tf.Tensor) -> Tokens:
        words, unique_words = _split_words(texts)
        normalized = tf.strings.regex_replace(unique_words, "’", "'")
        exact_ids, lowercase_ids = map(self._table.lookup, (normalized, tf.strings.lower(normalized, "utf-8")))
        has_shape = tf.stack([tf.strings.regex_full_match(unique_words, shape) for shape in WORD_SHAPES], axis=1)
        characters = tf.cast(tf.io.decode_raw(unique_words, tf.uint8, fixed_length=MAX_WORD_BYTES), tf.int32)
        features = {
            "word_ids": tf.where(exact_ids > 0, exact_ids, lowercase_ids),
            "shape_ids": tf.reduce_min(tf.where(has_shape, tf.range(len(WORD_SHAPES)), len(WORD_SHAPES)), axis=1),
            "characters": tf.where(characters > 0, characters, -1),
        }
        if self._tokenizer:
            features["subwords"] = self._tokenizer(unique_words).to_tensor(-1, shape=[None, MAX_WORD_SUBWORDS])
        return words._replace(word_features=features)


ReaderTokenizer = SubwordTokenizer | ReferenceTokenizer | WordTokenizer


def _count_piece_bytes(vocabulary: Vocabulary) -> list[int]:
    """Returns, by id, the number of bytes of text that a piece stands for, without whitespace."""
    if vocabulary.algorithm == "BPE":  # Each character of a piece is one byte, and Ġ is the space.
        counts = [len(piece.replace("Ġ", "")) for piece in vocabulary.pieces]
    else:
        counts = [len(piece.removeprefix("##").replace("▁", "").encode()) for piece in vocabulary.pieces]
    counts[vocabulary.unknown_id] = 0
    return counts


def _split_with_offsets(texts: tf.Tensor, pattern: str) -> tuple[tf.RaggedTensor, tf.Tensor, tf.Tensor]:
    """Returns the matches of `pattern`, which covers all but whitespace, with their flat start and end bytes."""
    matches, starts, ends = tensorflow_text.regex_split_with_offsets(texts, f"{pattern}|[{WHITESPACE}]+", pattern)
    return matches, tf.cast(starts.values, tf.int32), tf.cast(ends.values, tf.int32)


def _split_words(texts: tf.Tensor) -> tuple[Tokens, tf.Tensor]:
    """Returns the words of `texts`, and the distinct words `[D]` that their ids index."""
    words, starts, ends = _split_with_offsets(texts, _WORD_PATTERN)
    unique_words, ids = tf.unique(words.values)
    lowercase = tf.strings.lower(unique_words, "utf-8")
    stems = tf.strings.regex_replace(lowercase, r"^(\pL{3,}?)(?:ing|ed|es|e|s)$", r"\1")
    stems = tf.strings.regex_replace(stems, r"^(\pL{6})\pL+$", r"\1")
    keys = tf.stack([tf.unique(stems).idx, tf.unique(lowercase).idx, tf.range(tf.size(unique_words))], axis=1)
    splits = tf.cast(words.row_splits, tf.int32)
    byte_offsets = tf.stack([starts, ends], axis=1)
    return Tokens(splits[:-1], splits[1:] - splits[:-1], ids, tf.gather(keys, ids), byte_offsets, {}), unique_words
