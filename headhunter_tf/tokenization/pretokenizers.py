"""Normalizes texts `[N]` and splits them into words `[N, (words)]`, for each subword algorithm."""

import re

import tensorflow as tf
import tensorflow_text

from headhunter_tf.tokenization.patterns import IDEOGRAPHS, WHITESPACE
from headhunter_tf.tokenization.vocabulary import Vocabulary

MAX_WORD_CHARS = 100
_CONTROL_CHARACTERS = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\p{Cf}\p{Co}\x{fffd}]"
_PUNCTUATION = r"\p{P}!-/:-@\[-`{-~"
_SENTINEL = "\uffff"  # A noncharacter, which Unicode reserves for internal use.
ADDED_TOKEN_PREFIX = _SENTINEL
"""Distinguishes an added token from a byte-level piece with the same characters."""
_BPE_WORD = (
    rf"'s|'t|'re|'ve|'m|'ll|'d| ?\p{{L}}+| ?\p{{N}}+| ?[^{WHITESPACE}\p{{L}}\p{{N}}{_SENTINEL}]+|[{WHITESPACE}]+"
)

_replace = tf.strings.regex_replace


def _split_for_wordpiece(texts: tf.Tensor, vocabulary: Vocabulary) -> tf.RaggedTensor:
    texts = _replace(texts, _CONTROL_CHARACTERS, "")
    if vocabulary.strip_accents:
        texts = _replace(tensorflow_text.normalize_utf8(texts, "NFD"), r"\p{Mn}", "")
    if vocabulary.lowercase:
        texts = _to_lowercase(texts)
    isolated_characters = _PUNCTUATION + (IDEOGRAPHS if vocabulary.split_ideographs else "")
    texts = _replace(texts, r"[^\P{Z} ]", " ")
    words = tf.strings.split(_replace(texts, f"[{isolated_characters}]", r" \0 "))
    is_too_long = tf.strings.length(words.values, unit="UTF8_CHAR") > MAX_WORD_CHARS
    return words.with_values(tf.where(is_too_long, vocabulary.pieces[vocabulary.unknown_id], words.values))


def _split_for_unigram(texts: tf.Tensor, vocabulary: Vocabulary) -> tf.RaggedTensor:
    if not vocabulary.keep_quotes:
        texts = _replace(texts, "``|''", '"')
    if vocabulary.strip_accents:
        texts = _replace(tensorflow_text.normalize_utf8(texts, "NFKD"), r"\p{M}", "")
    if vocabulary.lowercase:
        texts = _to_lowercase(texts)
    # SentencePiece's character map, applied next, deletes a vertical tab and handles other whitespace.
    return tf.strings.split(_replace(_replace(texts, r"\x0b", ""), r"[\x{85}\p{Z}]", " "))


def _split_for_byte_level_bpe(texts: tf.Tensor, vocabulary: Vocabulary) -> tf.RaggedTensor:
    texts = _replace(texts, rf"[\x00{_SENTINEL}]", "")
    if vocabulary.normalize_nfc:
        texts = tensorflow_text.normalize_utf8(texts, "NFC")
    if not vocabulary.added_ids:
        return _split_byte_level_words(texts, vocabulary.prefix_space)
    added_pieces = sorted((vocabulary.pieces[token_id] for token_id in vocabulary.added_ids), key=len, reverse=True)
    pattern = "|".join(map(re.escape, added_pieces))
    segments = tensorflow_text.regex_split(texts, pattern, keep_delim_regex_pattern=pattern)
    is_added = tf.strings.regex_full_match(segments.values, pattern)
    # The placeholder yields exactly one word, which the added token then replaces.
    words = _split_byte_level_words(tf.where(is_added, "a", segments.values), vocabulary.prefix_space)
    segment_ids = words.value_rowids()
    added_words = tf.gather(tf.where(is_added, ADDED_TOKEN_PREFIX + segments.values, ""), segment_ids)
    values = tf.where(added_words != "", added_words, words.values)
    return tf.RaggedTensor.from_row_splits(values, tf.gather(words.row_splits, segments.row_splits), validate=False)


def _split_byte_level_words(texts: tf.Tensor, prefix_space: bool) -> tf.RaggedTensor:
    if prefix_space:
        texts = _replace(texts, "^[^ ]", r" \0")
    # The reference uses lookahead to attach the last of several spaces to the next word. RE2 needs a sentinel.
    texts = _replace(texts, f"[{WHITESPACE}][^{WHITESPACE}]", rf"{_SENTINEL}\0")
    words = tensorflow_text.regex_split(texts, f"{_BPE_WORD}|{_SENTINEL}", keep_delim_regex_pattern=_BPE_WORD)
    # Decoded as Latin-1, each byte is one character, which is the unit that byte-level BPE merges.
    return words.with_values(tf.strings.unicode_transcode(words.values, "ISO-8859-1", "UTF-8"))


def _to_lowercase(texts: tf.Tensor) -> tf.Tensor:
    # The reference converts each letter in isolation, so it never produces a final sigma.
    return tf.strings.lower(_replace(texts, "Σ", "σ"), encoding="utf-8")


PRETOKENIZERS = {"WordPiece": _split_for_wordpiece, "Unigram": _split_for_unigram, "BPE": _split_for_byte_level_bpe}
