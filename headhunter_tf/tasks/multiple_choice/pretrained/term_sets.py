"""Word overlap between the texts of a question, in time and memory linear in their length."""

import tensorflow as tf

from headhunter_tf.retrieval.bm25.stems import QUESTION_STOP_WORDS
from headhunter_tf.tasks.multiple_choice.exact_match import decode_pairs, encode_pairs

_STOP_WORDS = QUESTION_STOP_WORDS | {
    "about",
    "above",
    "all",
    "both",
    "except",
    "false",
    "following",
    "none",
    "true",
    "yes",
}
_STOP_WORD_PATTERN = "|".join(sorted(_STOP_WORDS))
_TERM_CHARS = 5


class TermSets:
    """The terms of named groups of texts, each `[B, N]`. A term is a number, or the first letters of a content word.

    Terms are numbered separately for each of the B rows. A term mask is float32 `[V]`, for the V (row, term) pairs.
    """

    def __init__(self, **groups: tf.Tensor) -> None:
        self._shapes = {name: tf.shape(texts) for name, texts in groups.items()}
        text_ids, keys = {}, []
        for name, texts in groups.items():
            cleaned = tf.strings.regex_replace(tf.strings.lower(tf.reshape(texts, [-1]), "utf-8"), r"[^\pL\pN]+", " ")
            words = tf.strings.split(cleaned)
            is_content = ~tf.strings.regex_full_match(words.values, _STOP_WORD_PATTERN)
            stems = tf.strings.regex_replace(tf.boolean_mask(words.values, is_content), "s$", "")
            text_ids[name] = tf.cast(tf.boolean_mask(words.value_rowids(), is_content), tf.int32)
            rows = tf.strings.as_string(text_ids[name] // tf.shape(texts)[1])
            keys.append(rows + " " + tf.strings.regex_replace(stems, rf"^(\pL{{{_TERM_CHARS}}})\pL+$", r"\1"))
        terms, term_ids = tf.unique(tf.concat(keys, axis=0))
        self._term_count = tf.size(terms)
        self._pairs = {}
        for name, ids in zip(groups, tf.split(term_ids, tf.stack(list(map(tf.size, keys)))), strict=True):
            pairs = tf.unique(encode_pairs(text_ids[name], ids)).y
            self._pairs[name] = decode_pairs(pairs)

    def get_term_mask(self, group: str, text_mask: tf.Tensor | bool = True) -> tf.Tensor:
        """Returns the mask of the terms in the texts of `group` for which `text_mask` `[B, N]` is true."""
        text_ids, term_ids = self._pairs[group]
        flags = tf.reshape(tf.broadcast_to(tf.cast(text_mask, tf.float32), self._shapes[group]), [-1])
        return tf.minimum(tf.math.unsorted_segment_sum(tf.gather(flags, text_ids), term_ids, self._term_count), 1)

    def count_terms(self, group: str, term_mask: tf.Tensor) -> tf.Tensor:
        """Returns how many of the terms in `term_mask` each text of `group` has: `[B, N]`."""
        (text_ids, term_ids), shape = self._pairs[group], self._shapes[group]
        counts = tf.math.unsorted_segment_sum(tf.gather(term_mask, term_ids), text_ids, tf.reduce_prod(shape))
        return tf.reshape(counts, shape)

    def compute_overlap(self, group: str, term_mask: tf.Tensor) -> tf.Tensor:
        """Returns the fraction of each text's terms that are in `term_mask`: `[B, N]`."""
        return self.count_terms(group, term_mask) / tf.maximum(self.count_terms(group, self.get_term_mask(group)), 1)
