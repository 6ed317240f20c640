"""The retrieval results published by the paper's authors: per option, indices into a JSON list of sentences."""

import functools
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from headhunter_tf import limits
from headhunter_tf.data.question import Fact
from headhunter_tf.errors import HeadhunterError
from headhunter_tf.retrieval.bm25.analysis import normalize_text
from headhunter_tf.retrieval.corpus.corpus import Corpus
from headhunter_tf.retrieval.retriever import Hit, Query, Retriever
from headhunter_tf.storage import paths

_SCHEMA_HINT = 'Expected {question id: {"endings": [{"ending": text, "cs": [sentence index, ...]}, ...]}}.'

_Rankings = list[tuple[str, list[int]]]
"""Per option of one question: its text, and the indices of its facts, best first."""


@dataclass(frozen=True)
class PrecomputedRetriever(Retriever):
    """Looks hits up by `Query.question_id` and `Query.option_index`.

    A hit's id is its index in the JSON list, where empty and duplicate sentences count too. The files have no scores,
    so its score is the reciprocal rank.
    """

    facts: Sequence[Fact]
    rankings: dict[str, _Rankings]
    """By question id, with indices into `facts`."""

    @classmethod
    def read(cls, files: Sequence[str], corpus: Corpus) -> Self:
        json_files = [file for file in corpus.files if file.kind == "json"]
        if len(json_files) != 1:
            raise HeadhunterError(
                f"its indices refer to one JSON list of sentences, but the corpus has {len(json_files)}",
                file=files[0],
                hint="Pass that list, such as omcs-free-origin.json, as --corpus.",
            )
        sentences = list(json_files[0].iter_entries())
        indexed_facts: dict[str, tuple[int, Fact]] = {}

        @functools.cache
        def register_fact(sentence_index: int) -> int | None:
            """Returns the sentence's index in `facts`, which duplicates share; None if it is empty."""
            fact = sentences[sentence_index]
            return indexed_facts.setdefault(fact.text, (len(indexed_facts), fact))[0] if fact.text else None

        rankings: dict[str, _Rankings] = {}
        for path in files:
            for question_id, options in _read_rankings(path, len(sentences)):
                entry = [
                    (text, [i for i in dict.fromkeys(map(register_fact, indices)) if i is not None][: limits.MAX_FACTS])
                    for text, indices in options
                ]
                if rankings.setdefault(question_id, entry) != entry:
                    raise HeadhunterError(f"question {question_id} has different facts in an earlier file", file=path)
        return cls([fact for _, fact in indexed_facts.values()], rankings)

    @classmethod
    def load(cls, path: str) -> Self:
        content = paths.read_json(path)
        return cls([Fact(*fields) for fields in content["facts"]], content["endings"])

    def save(self, path: str) -> None:
        facts = [(fact.text, fact.source) for fact in self.facts]
        paths.write_bytes(path, json.dumps({"facts": facts, "endings": self.rankings}).encode())

    def supports_query(self, query: Query) -> bool:
        return bool(query.question_id) and query.question_id in self.rankings

    def search(self, queries: Sequence[Query], top_k: int) -> list[list[Hit]]:
        return [self._look_up_hits(query, top_k) if self.supports_query(query) else [] for query in queries]

    @functools.cached_property
    def _fact_ids(self) -> list[int]:
        # Sources have the form `name[index]`.
        return [int(fact.source.rpartition("[")[2][:-1]) for fact in self.facts]

    def _look_up_hits(self, query: Query, top_k: int) -> list[Hit]:
        rankings = self.rankings[query.question_id]
        actual, expected = list(query.option_texts), [text for text, _ in rankings]
        if actual != expected and list(map(normalize_text, actual)) != list(map(normalize_text, expected)):
            raise HeadhunterError(
                f"question {query.question_id} has the options {actual}, but its facts were retrieved for {expected}",
                hint="Pass the --retrieved_file that was created for these questions.",
            )
        _, indices = rankings[query.option_index]
        return [Hit(self._fact_ids[i], 1 / rank, self.facts[i]) for rank, i in enumerate(indices[:top_k], start=1)]


def _read_rankings(path: str, sentence_count: int) -> Iterator[tuple[str, _Rankings]]:
    """Yields each question's id and its validated sentence indices."""
    content = paths.read_json(path)
    if not content or not isinstance(content, dict):
        raise HeadhunterError("it contains no pre-retrieved facts", file=path, hint=_SCHEMA_HINT)
    for question_id, entry in content.items():
        try:
            if not all(isinstance(item["ending"], str) and isinstance(item["cs"], list) for item in entry["endings"]):
                raise TypeError
            # Parsing from str rejects 1.5 and true, which int() would accept.
            options = [(item["ending"], list(map(int, map(str, item["cs"])))) for item in entry["endings"]]
        except (KeyError, TypeError, ValueError):
            raise HeadhunterError(f"question {question_id} is malformed", file=path, hint=_SCHEMA_HINT) from None
        if invalid := [index for _, indices in options for index in indices if not 0 <= index < sentence_count]:
            raise HeadhunterError(
                f"question {question_id} refers to sentence {invalid[0]}, but the corpus has {sentence_count:,}",
                file=path,
                hint="Pass the list that these facts were retrieved from as --corpus.",
            )
        yield question_id, options
