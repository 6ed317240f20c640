"""Reads the inputs of question synthesis: the labelled questions to keep, and the unlabelled passages."""

import collections
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from headhunter_tf.data.passages import PassageQuestion, read_paragraphs
from headhunter_tf.errors import HeadhunterError
from headhunter_tf.retrieval.corpus.corpus import Corpus
from headhunter_tf.storage import paths

_PASSAGE_WORDS = 100


class Passage(NamedTuple):
    title: str
    text: str

    @classmethod
    def from_question(cls, question: PassageQuestion) -> "Passage":
        return cls(question.title, question.passage)

    @property
    def article(self) -> str:
        """The key that groups passages. An untitled passage is its own article."""
        return self.title or self.text


class SourceData(NamedTuple):
    labelled: list[PassageQuestion]
    passages: list[Passage]  # The unlabelled passages, or all passages if every one is labelled.


def read_source_data(
    squad_path: str | None,
    corpus: Sequence[str],
    label_share: float,
    seed: int,
    columns: Sequence[str] = (),
    cache_directory: str = "",
) -> SourceData:
    """Reads a SQuAD file, documents or both. Questions beyond `label_share` contribute only their passages."""
    questions, paragraphs = read_paragraphs(squad_path, columns) if squad_path else ([], [])
    passages = [Passage(title, text.encode(errors="replace").decode()) for title, text in paragraphs if text.strip()]
    if squad_path and not passages:
        raise HeadhunterError("the file contains no passages", file=squad_path)
    if corpus:
        passages += _read_passages(Corpus(corpus, cache_directory))
    labelled = sample_articles([question for question in questions if question.answers is not None], label_share, seed)
    labelled_texts = {question.passage for question in labelled}
    passages = list(dict.fromkeys(passages))
    return SourceData(labelled, [passage for passage in passages if passage.text not in labelled_texts] or passages)


def sample_articles(questions: Sequence[PassageQuestion], share: float, seed: int) -> list[PassageQuestion]:
    """Returns about `share` of `questions`, in whole articles, and at least one article unless `share` is 0.

    For a fixed `seed`, the result for a larger `share` is a superset of the result for a smaller one.
    """
    question_counts = collections.Counter(Passage.from_question(question).article for question in questions)
    remaining_count, selected = share * len(questions), set[str]()
    for article in sorted(question_counts, key=lambda article: paths.compute_fingerprint(seed, article)):
        if not share or (selected and remaining_count < question_counts[article] / 2):
            break
        selected.add(article)
        remaining_count -= question_counts[article]
    return [question for question in questions if Passage.from_question(question).article in selected]


def _read_passages(corpus: Corpus) -> Iterator[Passage]:
    """Joins consecutive sentences or lines into passages of `_PASSAGE_WORDS` words. Each file is an article."""
    for file, facts in corpus.iter_file_facts():
        texts, word_count = [], 0
        for text in (fact.text for fact in facts):
            texts.append(text)
            if (word_count := word_count + len(text.split())) >= _PASSAGE_WORDS:
                yield Passage(file.name, " ".join(texts))
                texts, word_count = [], 0
        if texts:
            yield Passage(file.name, " ".join(texts))
