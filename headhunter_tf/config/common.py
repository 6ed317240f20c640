"""Settings that several commands take."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

import platformdirs

from headhunter_tf import limits
from headhunter_tf.config.base import Settings, define_setting
from headhunter_tf.config.cluster_url import normalize_cluster_url

CONCEPT_MATCH, ANY_MATCH = "QAconcept-Match", "anyQA-Match"
QUERY_MODES = (CONCEPT_MATCH, "wholeQA-Match", ANY_MATCH)
DEFAULT_FACT_COUNT = 20
BM25, DENSE, HYBRID = "bm25", "dense", "hybrid"
DEFAULT_EMBEDDING_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
DEFAULT_LANGUAGE, NO_LANGUAGE = "english", "none"
LANGUAGES = (
    *("arabic", "danish", "dutch", "english", "finnish", "french", "german", "greek", "hungarian", "italian"),
    *("norwegian", "portuguese", "romanian", "russian", "spanish", "swedish", "tamil", "turkish", NO_LANGUAGE),
)
_CACHE_DIRECTORY_HELP = "Holds indexes and TFRecords. Default: $HEADHUNTER_CACHE, or the user's cache directory."


def _resolve_cache_directory(cache_dir: str | None) -> str:
    return cache_dir or os.environ.get("HEADHUNTER_CACHE") or platformdirs.user_cache_dir("headhunter")


@dataclass(frozen=True, kw_only=True)
class ColumnSettings(Settings):
    """Columns of question files."""

    column: Sequence[str] = define_setting(
        (), "FIELD=NAME reads a field, such as question, A, B, answer or answer_index, from column NAME. Repeatable."
    )


@dataclass(frozen=True, kw_only=True)
class CorpusSettings(Settings):
    """Corpus and index."""

    corpus: Sequence[str] = define_setting((), "A file of facts or a directory of documents. Repeatable.")
    language: str | None = define_setting(
        None, "The corpus's language, for stemming and stop words. Default: the run's, or english.", choices=LANGUAGES
    )
    elasticsearch: str | None = define_setting(None, "A cluster's URL, to use instead of the embedded index.")
    retrieved_file: Sequence[str] = define_setting(
        (), "One of the paper's pre-retrieved files, which index into --corpus. Repeat it for each split."
    )
    cache_dir: str | None = define_setting(None, _CACHE_DIRECTORY_HELP)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.elasticsearch:
            normalize_cluster_url(self.elasticsearch)  # Settings are stored, so they must never hold a password.

    @property
    def cache_directory(self) -> str:
        return _resolve_cache_directory(self.cache_dir)


@dataclass(frozen=True, kw_only=True)
class CacheSettings(Settings):
    """Cache and pruning."""

    cache_dir: str | None = define_setting(None, _CACHE_DIRECTORY_HELP)
    prune: bool = define_setting(False, "Remove the entries that no process is using.")
    unused_days: float = define_setting(0.0, "Prune only what was last used at least this many days ago.", minimum=0)
    elasticsearch: str | None = define_setting(
        None, "A cluster's URL, to also prune the temporary indexes that a killed server left there."
    )

    @property
    def cache_directory(self) -> str:
        return _resolve_cache_directory(self.cache_dir)


@dataclass(frozen=True, kw_only=True)
class SearchSettings(Settings):
    """Dense retrieval and reranking."""

    retrieval: str | None = define_setting(
        None,
        "Default: hybrid with --embedding_model, or to answer from the passages of a small English corpus; else bm25.",
        choices=(BM25, DENSE, HYBRID),
    )
    embedding_model: str | None = define_setting(
        None, f"A sentence-transformers model with mean pooling. Default: {DEFAULT_EMBEDDING_MODEL}."
    )
    reranker: str | None = define_setting(
        None, "A cross-encoder that reorders the best hits, such as cross-encoder/ms-marco-MiniLM-L6-v2."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.retrieval == BM25:
            self.reject_non_default(["embedding_model"], "has no effect with --retrieval=bm25")

    @property
    def requested_method(self) -> str | None:
        """None if the method depends on the corpus."""
        return self.retrieval or (HYBRID if self.embedding_model else None)


@dataclass(frozen=True, kw_only=True)
class CorpusSearchSettings(SearchSettings, CorpusSettings):
    """The settings of `index`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.retrieved_file:
            self.reject_non_default(SearchSettings.get_names(), "cannot change the facts of --retrieved_file")


@dataclass(frozen=True, kw_only=True)
class RetrievalSettings(Settings):
    """Retrieval."""

    cs_mode: str = define_setting(
        CONCEPT_MATCH, "The query. With anyQA-Match a fact need not mention the option.", choices=QUERY_MODES
    )
    cs_len: int = define_setting(DEFAULT_FACT_COUNT, "K: facts per option.", minimum=0, maximum=limits.MAX_FACTS)


@dataclass(frozen=True, kw_only=True)
class RetrieveSettings(RetrievalSettings, CorpusSearchSettings):
    """The settings of `retrieve`."""


@dataclass(frozen=True, kw_only=True)
class PrecisionSettings(Settings):
    """Precision."""

    precision: str = define_setting(
        "auto",
        "Of the backbone's matrix multiplications. auto is bfloat16 where the device supports it, else float32.",
        choices=("auto", "float32", "bfloat16"),
    )
