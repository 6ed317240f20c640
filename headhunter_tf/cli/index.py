"""Index a corpus now, and embed it with --retrieval=hybrid. Other commands do so when they first need the index."""

import json

from headhunter_tf.config.common import BM25, CorpusSearchSettings
from headhunter_tf.errors import HeadhunterError
from headhunter_tf.inference.retrieval_models import create_search_config
from headhunter_tf.retrieval.corpus_retriever import open_retriever

Flags = CorpusSearchSettings


def run(flags: Flags) -> None:
    flags.reject_non_default(["reranker"], "has no effect on the index")
    search = create_search_config(flags)
    # Passages first: if they are all one-line facts, that pass builds the index of both units.
    passages = None if flags.retrieved_file else open_retriever(flags, "passage", search=search)
    if (facts := open_retriever(flags)) is None:
        raise HeadhunterError("--corpus is missing")
    result = {"facts": facts.count, "index": facts.location}
    if passages:
        result |= {"passages": passages.count, "passage_index": passages.location}
        if flags.requested_method not in (None, BM25):
            result["vector_index"] = passages.open_search().vector_location
    print(json.dumps(result))
