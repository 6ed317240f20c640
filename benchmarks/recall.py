"""Recall of BM25, dense, hybrid and reranked retrieval with the pretrained reader's query. Prints a Markdown table.

    python -m benchmarks.recall DATA_DIRECTORY [--sets NAME ...] [--rerank_count N]

A question is recalled at k if one of its top k passages contains evidence that it was written from.
"""

import argparse
import csv
import random
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.reading_data import QUIZ_DIRECTORY, QuestionSet
from headhunter_tf import Question, read_questions, runtime
from headhunter_tf.config.common import BM25, DEFAULT_EMBEDDING_MODEL, DENSE, HYBRID, CorpusSearchSettings
from headhunter_tf.inference.retrieval_models import EmbeddingModel, RerankingModel
from headhunter_tf.retrieval.corpus_retriever import open_retriever
from headhunter_tf.retrieval.passage_search import search_passages
from headhunter_tf.retrieval.retriever import Hit
from headhunter_tf.retrieval.search_method import SearchConfig

EVALUATION_SETS = ("onestopqa", "squad-choices", "openbookqa-dev", "paraphrases", "held_out")
DEVELOPMENT_SETS = ("development", "development_articles", "openbookqa-train")
CUTOFFS = (1, 3, 10)
EMBEDDER = EmbeddingModel(DEFAULT_EMBEDDING_MODEL)
RERANKER = RerankingModel("cross-encoder/ms-marco-MiniLM-L6-v2")
OPENBOOKQA_LABELS = Path(__file__).parent / "openbookqa_labels.tsv"
"""Model-labelled: the line numbers in openbook.txt of the facts that a question is about."""


class RecallSet(NamedTuple):
    corpus: Path
    questions: list[Question]
    is_relevant: Callable[[Question, Hit], bool]


def load_recall_set(name: str, data_directory: Path) -> RecallSet:
    if name.startswith("openbookqa-"):
        return _load_openbookqa(name.removeprefix("openbookqa-"), data_directory / "openbookqa")
    question_set = QuestionSet.load("held_out" if name == "paraphrases" else name, data_directory)
    questions = question_set.questions
    if name == "paraphrases":
        questions = [question for question in questions if dict(question.extra)["kind"] == "paraphrase"]
        questions += read_questions(str(QUIZ_DIRECTORY / "held_out/paraphrases.jsonl"))

    def is_relevant(question: Question, hit: Hit) -> bool:
        extra, document, text = dict(question.extra), hit.source.rpartition(":")[0], _remove_separators(hit.text)
        if "paragraph" not in extra:
            suffixes = [suffix for suffix in ("", "_2") if extra.get(f"document{suffix}") == document]
            return any(_remove_separators(extra[f"quote{suffix}"]) in text for suffix in suffixes)
        # A long paragraph is split into several passages, and short paragraphs are merged.
        [(name, paragraph)] = question_set.find_source_paragraphs(question)
        lines = [line for line in map(_remove_separators, hit.text.split("\n")[1:]) if len(line) >= 30]
        return name == document and any(line in _remove_separators(paragraph) for line in lines)

    assert question_set.corpus
    return RecallSet(question_set.corpus, questions, is_relevant)


def _load_openbookqa(split: str, directory: Path) -> RecallSet:
    with OPENBOOKQA_LABELS.open() as file:
        labels = {row["id"]: row["lines"] for row in csv.DictReader(file, delimiter="\t") if row["split"] == split}
    questions = [each for each in read_questions(str(directory / f"{split}.jsonl")) if each.id in labels]
    return RecallSet(
        directory / "openbook.txt",
        questions,
        lambda question, hit: hit.source.rpartition(":")[2] in labels[question.id].split(),
    )


def _remove_separators(text: str) -> str:
    return re.sub(r"\W+", "", text.casefold())


def measure_recall(
    recall_set: RecallSet, questions: Sequence[Question], method: str, reranker: RerankingModel | None
) -> str:
    """Returns the percentages at `CUTOFFS`, as a table cell."""
    settings = CorpusSearchSettings(corpus=[str(recall_set.corpus)], retrieval=method)
    search = SearchConfig(settings, EMBEDDER, reranker, settings.cache_directory)
    retriever = open_retriever(settings, "passage", search=search)
    assert retriever
    results = zip(questions, search_passages(questions, retriever, max(CUTOFFS)), strict=True)
    relevances = [[recall_set.is_relevant(question, hit) for hit in hits] for question, hits in results]
    return " / ".join(f"{100 * sum(any(row[:k]) for row in relevances) / len(questions):.1f}" for k in CUTOFFS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("--sets", nargs="+", default=EVALUATION_SETS, choices=EVALUATION_SETS + DEVELOPMENT_SETS)
    parser.add_argument("--rerank_count", type=int, default=60, help="A random sample of each set; 0 skips reranking.")
    arguments = parser.parse_args()
    print("| Set | Questions | BM25 | Dense | Hybrid | Sample | Hybrid on the sample | Reranked |\n" + "|---" * 8 + "|")
    for name in arguments.sets:
        recall_set = load_recall_set(name, arguments.data_directory)
        questions = recall_set.questions
        cells = [measure_recall(recall_set, questions, method, None) for method in (BM25, DENSE, HYBRID)]
        if sample := random.Random(0).sample(questions, min(arguments.rerank_count, len(questions))):
            cells += [
                str(len(sample)),
                *(measure_recall(recall_set, sample, HYBRID, each) for each in (None, RERANKER)),
            ]
        print(f"| {name} | {len(questions):,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    with runtime.tune_process():
        main()
