"""CPU seconds and memory of dense retrieval. Prints JSON lines.

    python -m benchmarks.dense_scale --sample=CORPUS        the real model's embedding rate on CORPUS
    python -m benchmarks.dense_scale --count=1000000        the index of that many one-line passages

The second form uses clustered random vectors instead of the model, so it measures everything but embedding.
"""

import argparse
import json
import random
import resource
import tempfile
import time
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.processes import call_in_new_process
from headhunter_tf import Option, Question
from headhunter_tf.config.common import DEFAULT_EMBEDDING_MODEL, HYBRID, CorpusSearchSettings
from headhunter_tf.inference.retrieval_models import EmbeddingModel
from headhunter_tf.retrieval.corpus.corpus import Corpus
from headhunter_tf.retrieval.corpus_retriever import CorpusRetriever, open_retriever
from headhunter_tf.retrieval.dense.embedder import split_chunks
from headhunter_tf.retrieval.dense.vector_cache import TRANSACTION_SIZE
from headhunter_tf.retrieval.passage_search import search_passages
from headhunter_tf.retrieval.search_method import SearchConfig

DIMENSION = 384
QUESTION_COUNT = 256
SAMPLE_SIZE = 2 * TRANSACTION_SIZE
_WORDS = [f"w{number}x" for number in range(50_000)]


class SyntheticEmbedder:
    """A text's vector is the normalized sum of one of 4,096 cluster centers and one of 4,096 offsets."""

    name = fingerprint = "synthetic"

    def __init__(self) -> None:
        self._table = np.random.default_rng(0).standard_normal((2**12, DIMENSION), np.float32)

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        hashes = np.array([zlib.crc32(text.encode()) for text in texts])
        vectors = self._table[hashes >> 20] + 0.5 * self._table[hashes % 2**12, ::-1]
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def measure_embedding_rate(corpus: str) -> dict[str, Any]:
    chunks = [chunk for passage in Corpus([corpus]).iter_passages() for chunk in split_chunks(passage.text)]
    sample = random.Random(0).sample(chunks, min(SAMPLE_SIZE, len(chunks)))
    model = EmbeddingModel(DEFAULT_EMBEDDING_MODEL)
    model(sample[:16])  # Loads and traces the model.
    start_time = time.process_time()
    for start in range(0, len(sample), TRANSACTION_SIZE):
        model(sample[start : start + TRANSACTION_SIZE])
    seconds, character_count = time.process_time() - start_time, sum(map(len, sample))
    rates = {"lines_per_cpu_second": len(sample) / seconds, "characters_per_cpu_second": character_count / seconds}
    return {"lines": len(sample), "characters": character_count, **rates}


def _open_hybrid_retriever(directory: Path) -> CorpusRetriever:
    settings = CorpusSearchSettings(corpus=[str(directory / "facts.txt")], cache_dir=str(directory), retrieval=HYBRID)
    search = SearchConfig(settings, SyntheticEmbedder(), None, settings.cache_directory)
    retriever = open_retriever(settings, "passage", search=search)
    assert retriever
    return retriever


def _get_peak_gib() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def measure_build(directory: Path) -> dict[str, float]:
    """The BM25 index is not timed."""
    retriever, start_time = _open_hybrid_retriever(directory), time.process_time()
    location = Path(retriever.open_search().vector_location or "")
    seconds = time.process_time() - start_time
    disk_bytes = sum(file.stat().st_size for file in [*location.iterdir(), *(directory / "vectors").iterdir()])
    return {"build_cpu_seconds": seconds, "build_peak_gib": _get_peak_gib(), "disk_gib": disk_bytes / 2**30}


def measure_search(directory: Path) -> dict[str, float]:
    generator = random.Random(1)
    options = [tuple(map(Option, generator.sample(_WORDS, 4))) for _ in range(QUESTION_COUNT)]
    questions = [Question(" ".join(generator.sample(_WORDS, 8)), each) for each in options]
    retriever = _open_hybrid_retriever(directory)
    retriever.open_search()
    start_time = time.process_time()
    for start in range(0, QUESTION_COUNT, 32):
        search_passages(questions[start : start + 32], retriever, 8)
    milliseconds = 1000 * (time.process_time() - start_time) / QUESTION_COUNT
    return {"search_cpu_milliseconds": milliseconds, "search_peak_gib": _get_peak_gib()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sample", action="append", default=[])
    parser.add_argument("--count", action="append", type=int, default=[])
    arguments = parser.parse_args()
    for corpus in arguments.sample:
        print(json.dumps({"corpus": Path(corpus).name, **call_in_new_process(measure_embedding_rate, corpus)}))
    for count in arguments.count:
        with tempfile.TemporaryDirectory() as name:
            directory, generator = Path(name), random.Random(0)
            with (directory / "facts.txt").open("w") as file:
                file.writelines(" ".join(generator.choices(_WORDS, k=12)) + "\n" for _ in range(count))
            results = call_in_new_process(measure_build, directory) | call_in_new_process(measure_search, directory)
        print(json.dumps({"passages": count, **results}), flush=True)


if __name__ == "__main__":
    main()
