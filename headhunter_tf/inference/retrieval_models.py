"""The embedder and the reranker, in this process or on TF Serving. It imports TensorFlow only to run one locally."""

import abc
import functools
import posixpath
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from absl import logging

from headhunter_tf import runtime
from headhunter_tf.config.answering import ServerSettings
from headhunter_tf.config.common import BM25, DEFAULT_EMBEDDING_MODEL, CorpusSearchSettings, SearchSettings
from headhunter_tf.errors import HeadhunterError
from headhunter_tf.modeling.pretrained import load_pretrained_checkpoint
from headhunter_tf.retrieval.search_method import SearchConfig

if TYPE_CHECKING:
    from headhunter_tf.modeling.serving import ServingModule

_Columns = Mapping[str, Sequence[Any]]


class _SignatureModel(abc.ABC):
    """Thread-safe. It loads the model `name`, or connects to `server`, on first use."""

    signature_name: ClassVar[str]
    output_names: ClassVar[tuple[str, ...]]
    flag_name: ClassVar[str]

    def __init__(self, name: str, server: ServerSettings | None = None) -> None:
        self.name, self._server = name, server
        self._lock = threading.Lock()
        self._predictor: Callable[[_Columns], _Columns] | None = None

    @abc.abstractmethod
    def create_serving_module(self, use_gpu: bool = False) -> "ServingModule": ...

    def _call_signature(self, inputs: _Columns) -> _Columns:
        with self._lock:
            predictor = self._predictor = self._predictor or self._create_predictor()
        outputs = predictor(inputs)
        # A checkpoint's directory can have another parent on the machine that exported it.
        if _get_base_name(served_name := outputs["model"][0]) != _get_base_name(self.name):
            hint = f"Pass the same --{self.flag_name} as to `headhunter export`."
            raise HeadhunterError(f"the server's {self.flag_name} is {served_name}, not {self.name}", hint=hint)
        return outputs

    def _create_predictor(self) -> Callable[[_Columns], _Columns]:
        if self._server and self._server.server:
            from headhunter_tf.inference.client.remote import RemotePredictor

            return RemotePredictor(
                self._server.server,
                model_name=self._server.server_model_name,
                timeout=self._server.server_timeout,
                output_names=self.output_names,
                signature_name=self.signature_name,
            )
        runtime.configure_tensorflow()
        import tensorflow as tf

        from headhunter_tf.inference.local import LocalPredictor

        return LocalPredictor(self.create_serving_module(bool(tf.config.get_visible_devices("GPU"))))


class EmbeddingModel(_SignatureModel):
    signature_name, flag_name = "embed", "embedding_model"
    output_names = ("embedding", "model", "fingerprint")

    @functools.cached_property
    def fingerprint(self) -> str:
        """An output of the signature, so that a client needs no copy of the weights."""
        fingerprint = self._call_signature({"text": [""]})["fingerprint"][0]
        if not str(fingerprint).isalnum():  # It becomes a file name.
            raise HeadhunterError(f"the server's embedding model has an invalid fingerprint, {fingerprint!r}")
        return fingerprint

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        outputs = self._call_signature({"text": texts})
        if set(outputs["fingerprint"]) != {self.fingerprint}:
            raise HeadhunterError("the server's embedding model has changed", hint="Run the command again.")
        return np.array(outputs["embedding"], np.float32)

    def create_serving_module(self, use_gpu: bool = False) -> "ServingModule":
        if not (checkpoint := load_pretrained_checkpoint(self.name)).is_sentence_encoder:
            hint = f"Pass one such as {DEFAULT_EMBEDDING_MODEL} as --embedding_model."
            raise HeadhunterError(
                "it is not a sentence-transformers model with mean pooling", file=self.name, hint=hint
            )
        from headhunter_tf.modeling.retrieval_serving import EmbeddingServingModule

        return EmbeddingServingModule(checkpoint, use_gpu)


class RerankingModel(_SignatureModel):
    signature_name, flag_name = "rerank", "reranker"
    output_names = ("logit", "truncated", "model")

    def __call__(self, queries: Sequence[str], texts: Sequence[str]) -> list[float]:
        outputs = self._call_signature({"query": queries, "text": texts})
        if truncated := [query for query, flag in zip(queries, outputs["truncated"], strict=True) if flag]:
            message = "%d queries were truncated to half of the reranker's window, first %r"
            logging.warning(message, len(set(truncated)), truncated[0][:60])
        # The sigmoid is in float64, because float32 would round the best hits to a tie.
        return np.exp(-np.logaddexp(0, -np.array(outputs["logit"]))).tolist()

    def create_serving_module(self, use_gpu: bool = False) -> "ServingModule":
        checkpoint = load_pretrained_checkpoint(self.name)
        if not checkpoint.head or checkpoint.head.kind != "sequence_classification" or len(checkpoint.head.labels) != 1:
            hint = "Pass one such as cross-encoder/ms-marco-MiniLM-L6-v2 as --reranker."
            raise HeadhunterError("it has no sequence-classification head with one label", file=self.name, hint=hint)
        from headhunter_tf.modeling.retrieval_serving import RerankingServingModule

        return RerankingServingModule(checkpoint, use_gpu)


def create_search_config(settings: CorpusSearchSettings) -> SearchConfig:
    """Returns the `search` argument of `open_retriever`. If `settings` has a server, the models run there."""
    server = settings if isinstance(settings, ServerSettings) else None
    embedder = EmbeddingModel(settings.embedding_model or DEFAULT_EMBEDDING_MODEL, server)
    reranker = RerankingModel(settings.reranker, server) if settings.reranker else None
    return SearchConfig(settings, embedder, reranker, settings.cache_directory)


def create_retrieval_modules(settings: SearchSettings, reads_passages: bool) -> dict[str, "ServingModule"]:
    """Returns, by signature name, the modules that a client with the same `settings` can call."""
    models: list[_SignatureModel] = [RerankingModel(settings.reranker)] if settings.reranker else []
    if settings.requested_method != BM25 and (settings.requested_method or reads_passages):
        models.append(EmbeddingModel(settings.embedding_model or DEFAULT_EMBEDDING_MODEL))
    return {model.signature_name: model.create_serving_module() for model in models}


def _get_base_name(name: str) -> str:
    return posixpath.basename(str(name).rstrip("/"))
