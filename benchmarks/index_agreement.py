"""Measures the overlap between the top facts of a cluster and of the embedded index.

There is no tolerance for ties: both indexes break them by corpus position.
"""

import argparse
import itertools
import json
import tempfile
import time

from headhunter_tf.config.common import CONCEPT_MATCH, QUERY_MODES, CorpusSettings
from headhunter_tf.data.readers import read_questions
from headhunter_tf.retrieval.corpus_retriever import attach_facts, open_retriever


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", action="append", required=True)
    parser.add_argument("--input", required=True, help="a file of questions")
    parser.add_argument("--elasticsearch", required=True, help="the cluster's URL")
    parser.add_argument("--questions", type=int, default=200)
    parser.add_argument("--cs_len", type=int, default=8)
    parser.add_argument("--cs_mode", choices=QUERY_MODES, default=CONCEPT_MATCH)
    arguments = parser.parse_args()

    questions = list(itertools.islice(read_questions(arguments.input), arguments.questions))
    report: dict[str, float] = {}
    results = []
    with tempfile.TemporaryDirectory() as directory:
        for name, url in (("embedded", None), ("cluster", arguments.elasticsearch)):
            index_start = time.perf_counter()
            retriever = open_retriever(CorpusSettings(corpus=arguments.corpus, cache_dir=directory, elasticsearch=url))
            search_start = time.perf_counter()
            retrieved = attach_facts(questions, retriever, arguments.cs_len, arguments.cs_mode)
            results.append([option.facts or () for question in retrieved for option in question.options])
            report[f"{name}_index_seconds"] = search_start - index_start
            report[f"{name}_search_seconds"] = time.perf_counter() - search_start

    pairs = list(zip(*results, strict=True))
    shared_count = sum(len(set(embedded) & set(cluster)) for embedded, cluster in pairs)
    report["shared_facts"] = shared_count / max(1, sum(max(map(len, pair)) for pair in pairs))
    report["identical_lists"] = sum(embedded == cluster for embedded, cluster in pairs) / len(pairs)
    print(json.dumps({name: round(value, 4) for name, value in report.items()}))


if __name__ == "__main__":
    main()
