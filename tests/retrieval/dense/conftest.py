import re
import zlib

import numpy as np
import pytest

from headhunter_tf.config.common import CorpusSearchSettings
from headhunter_tf.retrieval.corpus_retriever import open_retriever
from headhunter_tf.retrieval.search_method import SearchConfig

SYNONYMS = {"automobile": "car", "physician": "doctor", "stationed": "parked"}


class FakeEmbedder:
    """Sums a random vector per word, with equal vectors for `SYNONYMS`. `texts` records what it embedded."""

    name = fingerprint = "fake"

    def __init__(self):
        self.texts, self.max_text_count = [], np.inf

    def __call__(self, texts):
        if len(self.texts) + len(texts) > self.max_text_count:
            raise KeyboardInterrupt
        self.texts += texts
        vectors = np.array([sum(map(self._embed_word, re.findall(r"\w+", text.lower()) or [""])) for text in texts])
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def _embed_word(self, word):
        return np.random.default_rng(zlib.crc32(SYNONYMS.get(word, word).encode())).standard_normal(256, np.float32)


@pytest.fixture
def embedder():
    return FakeEmbedder()


@pytest.fixture
def open_passages(cache_directory, embedder):
    def open_passages(*corpus, unit="passage", rerank=None, **flags):
        settings = CorpusSearchSettings(corpus=corpus, cache_dir=cache_directory, **flags)
        return open_retriever(settings, unit, search=SearchConfig(settings, embedder, rerank, cache_directory))

    return open_passages
