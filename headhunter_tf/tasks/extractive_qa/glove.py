"""Reads word vectors in GloVe's text format. Does not import TensorFlow."""

from typing import NamedTuple

import numpy as np

from headhunter_tf.data.text import read_lines
from headhunter_tf.errors import HeadhunterError

_FORMAT_HINT = "Each line must be a word followed by its vector's components, separated by spaces."


class WordVectors(NamedTuple):
    words: list[str]  # Distinct, in file order, which for GloVe is by descending frequency.
    vectors: np.ndarray  # float32 [word_count, word_size]


def read_glove(path: str, limit: int | None = None) -> WordVectors:
    """Reads the first `limit` words of `path`, which may be gzipped and may start with a word2vec header line."""
    vectors: dict[str, np.ndarray] = {}
    size = 0
    for line_number, line in read_lines(path):
        fields = line.rstrip(" ").split(" ")
        if not line.strip() or (line_number == 1 and len(fields) == 2 and all(map(str.isdecimal, fields))):
            continue
        size = size or len(fields) - 1
        try:
            vector = np.array(fields[-size:], np.float32)
            if not 0 < size < len(fields) or not np.isfinite(vector).all():
                raise ValueError(f"expected a word and {size or 'one or more'} finite numbers")
        except ValueError as error:
            raise HeadhunterError(str(error), file=path, line=line_number, hint=_FORMAT_HINT) from error
        vectors.setdefault(" ".join(fields[:-size]), vector)  # Some words of GloVe 840B contain spaces.
        if len(vectors) == limit:
            break
    if not vectors:
        raise HeadhunterError("the file contains no word vectors", file=path, hint=_FORMAT_HINT)
    return WordVectors(list(vectors), np.stack(list(vectors.values())))
