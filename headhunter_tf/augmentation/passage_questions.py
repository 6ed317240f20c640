"""Synthetic questions about passages: samples answers, generates their questions, and makes some unanswerable."""

import collections
import re
from collections.abc import Callable, Iterator, Sequence
from random import Random

from tqdm import tqdm

from headhunter_tf.augmentation.answer_candidates import AnswerCandidate, AnswerExtractor
from headhunter_tf.augmentation.passage_sources import Passage, SourceData
from headhunter_tf.data.passages import PassageQuestion
from headhunter_tf.storage import paths

AnswerSample = tuple[Passage, AnswerCandidate]
GenerateFunction = Callable[[Sequence[AnswerSample]], Sequence[str]]  # A question for each sample; "" skips it.

_ENTITY_WEIGHT = 3
_NEGATIVE_PASSAGE_ATTEMPTS = 5


def create_synthetic_questions(
    data: SourceData,
    extractor: AnswerExtractor,
    generate: GenerateFunction,
    *,
    per_passage: int,
    unanswerable_share: float,
    seed: int,
) -> list[PassageQuestion]:
    """Returns up to `per_passage` questions generated from each passage, grouped by passage, with ids `made-...`."""
    rng = Random(seed)
    samples = list(_sample_answers(data, extractor, per_passage, rng))
    passages_by_article = collections.defaultdict(list)
    for passage in data.passages:
        passages_by_article[passage.article].append(passage)
    groups: dict[Passage, dict[str, PassageQuestion]] = {passage: {} for passage in data.passages}
    labelled_pairs = {(question.passage, question.text) for question in data.labelled}
    labelled_ids = {question.id for question in data.labelled}
    for (passage, candidate), text in zip(samples, generate(samples), strict=True):
        if not text or _contains_phrase(text, candidate.answer.text):
            continue
        context, answers = passage.text, [candidate.answer]
        if rng.random() < unanswerable_share:
            others = rng.choices(passages_by_article[passage.article], k=_NEGATIVE_PASSAGE_ATTEMPTS)
            if negatives := [other for other in others if not _contains_phrase(other.text, candidate.answer.text)]:
                context, answers = negatives[0].text, []
        question_id = f"made-{paths.compute_fingerprint(passage.title, context, text)}"
        # Duplicates are dropped, so that no question has two different answers.
        if (context, text) not in labelled_pairs and question_id not in labelled_ids:
            question = PassageQuestion(text, context, tuple(answers), question_id, passage.title)
            groups[Passage.from_question(question)].setdefault(text, question)
    return [question for group in groups.values() for question in group.values()]


def _sample_answers(data: SourceData, extractor: AnswerExtractor, count: int, rng: Random) -> Iterator[AnswerSample]:
    """Yields up to `count` distinct answers for each passage, preferring entities and skipping labelled answers."""
    labelled = {(item.passage, answer.text.lower()) for item in data.labelled for answer in item.answers or ()}
    texts = tqdm([passage.text for passage in data.passages], "Extracting", leave=False, unit=" passages", disable=None)
    for passage, candidates in zip(data.passages, extractor.extract_candidates(texts), strict=True):
        first_by_text = {candidate.answer.text.lower(): candidate for candidate in reversed(candidates)}
        unlabelled = [candidate for text, candidate in first_by_text.items() if (passage.text, text) not in labelled]
        # Sorting by exponential keys is weighted sampling without replacement.
        unlabelled.sort(key=lambda candidate: rng.expovariate(_ENTITY_WEIGHT if candidate.is_entity else 1))
        yield from ((passage, candidate) for candidate in unlabelled[:count])


def _contains_phrase(text: str, phrase: str) -> bool:
    """Whether `phrase` occurs in `text` as whole words, ignoring case and punctuation."""
    text, phrase = (" ".join(["", *re.findall(r"\w+", string.casefold()), ""]) for string in (text, phrase))
    return phrase in text
