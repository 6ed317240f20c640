"""Multiple-choice cloze questions from a corpus: a fact with a phrase blanked, and distractors from other facts."""

import collections
import functools
import itertools
import random
from collections.abc import Iterator, Sequence

from headhunter_tf import limits
from headhunter_tf.augmentation.blanks import Blank, extract_content_stems, find_blanks, find_delimiters
from headhunter_tf.data.question import Fact, Option, Question
from headhunter_tf.retrieval.corpus_retriever import CorpusRetriever, attach_facts

_CHUNK_SIZE = 256
_SAMPLES_PER_OPTION = 24
_SPARE_DISTRACTORS = 2  # Replacements for distractors that the corpus supports.
_CHECKED_FACT_COUNT = 10
_OVERLAP_THRESHOLD = 0.5
_MIN_QUESTION_STEMS = 2

_Candidate = tuple[Blank, tuple[Fact, ...]]  # An option and the facts retrieved for it.


class ClozeGenerator:
    """Generates questions from `facts`, which `retriever` must index. The output is a function of `seed`."""

    def __init__(self, facts: Sequence[Fact], retriever: CorpusRetriever, *, option_count: int, seed: int) -> None:
        self._retriever, self._option_count, self._rng = retriever, option_count, random.Random(seed)
        self._get_stems = functools.lru_cache(1 << 16)(extract_content_stems)
        delimiters = find_delimiters(facts)
        self._blanks = [blank for fact in facts for blank in find_blanks(fact, delimiters)]
        self._blanks_by_context = collections.defaultdict(list)
        for blank in self._blanks:
            self._blanks_by_context[blank.context_key].append(blank)
        self._rng.shuffle(self._blanks)

    def generate_questions(self, *, fact_count: int, mode: str, withheld_share: float) -> Iterator[Question]:
        """Yields, in random order, a question for each blank that has enough distractors.

        Options have up to `fact_count` facts. `withheld_share` of the questions omit those that state the answer.
        """
        candidates = self._generate_candidates(min(fact_count + _CHECKED_FACT_COUNT, limits.MAX_FACTS), mode)
        for number, ((answer, answer_facts), *choices) in enumerate(candidates, 1):
            answer_index = self._rng.randrange(self._option_count)
            choices.insert(answer_index, (answer, answer_facts))
            withheld = set()
            if self._rng.random() < withheld_share:
                # The distractors lose their source facts too; otherwise a missing source would identify the answer.
                withheld = {blank.fact for blank, _ in choices}
                withheld |= {fact for fact in answer_facts if self._supports_option(fact, answer, answer)}
            options = tuple(
                Option(blank.phrase, tuple(fact for fact in facts if fact not in withheld)[:fact_count])
                for blank, facts in choices
            )
            yield Question(answer.question, options, f"{answer.fact.source}#{number}", answer_index)

    def _generate_candidates(self, fact_count: int, mode: str) -> Iterator[list[_Candidate]]:
        """Yields each question's answer followed by distractors that no retrieved fact supports."""
        samples = filter(None, map(self._sample_options, self._blanks))
        while chunk := list(itertools.islice(samples, _CHUNK_SIZE)):
            by_question = self._retrieve_facts([(blanks[0].question, blanks) for blanks in chunk], fact_count, mode)
            answer_queries = [(blanks[0].phrase, blanks[1:]) for blanks in chunk]
            by_answer = self._retrieve_facts(answer_queries, _CHECKED_FACT_COUNT, mode)
            for (answer, *distractors), facts, facts_with_answer in zip(chunk, by_question, by_answer, strict=True):
                unsupported = [
                    (distractor, own_facts)
                    for distractor, own_facts, more_facts in zip(distractors, facts[1:], facts_with_answer, strict=True)
                    if not any(self._may_be_correct(fact, distractor, answer) for fact in own_facts + more_facts)
                ]
                if len(unsupported) >= self._option_count - 1:
                    yield [(answer, facts[0]), *unsupported][: self._option_count]

    def _retrieve_facts(
        self, queries: list[tuple[str, list[Blank]]], fact_count: int, mode: str
    ) -> Iterator[list[tuple[Fact, ...]]]:
        """Yields the facts of each option, for each (question text, options) pair in `queries`."""
        questions = [Question(text, tuple(Option(blank.phrase) for blank in blanks)) for text, blanks in queries]
        for question in attach_facts(questions, self._retriever, fact_count, mode):
            yield [option.facts or () for option in question.options]

    def _sample_options(self, answer: Blank) -> list[Blank] | None:
        """Returns `answer`, then distractors with its `context_key`. No two of these and the question share a stem.

        Distractors follow the distribution of answers, and those on the question's topic are preferred, so that
        neither an option's frequency nor its topic identifies the answer.
        """
        question_stems, answer_stems = self._get_stems(answer.question), self._get_stems(answer.phrase)
        if len(question_stems) < _MIN_QUESTION_STEMS or not answer_stems or answer_stems & question_stems:
            return None
        options, used_stems, pool = [answer], answer_stems | question_stems, self._blanks_by_context[answer.context_key]
        sample = self._rng.sample(pool, min(len(pool), _SAMPLES_PER_OPTION * self._option_count))
        for blank in sorted(sample, key=lambda blank: question_stems.isdisjoint(self._get_stems(blank.fact.text))):
            if (stems := self._get_stems(blank.phrase)) and not stems & used_stems:
                options.append(blank)
                used_stems |= stems
                if len(options) == self._option_count + _SPARE_DISTRACTORS:
                    break
        return options if len(options) >= self._option_count else None

    def _may_be_correct(self, fact: Fact, distractor: Blank, answer: Blank) -> bool:
        """Whether `fact` supports `distractor`, or contains both it and `answer`, as for a synonym or a hypernym."""
        stems = self._get_stems(distractor.phrase) | self._get_stems(answer.phrase)
        return stems <= self._get_stems(fact.text) or self._supports_option(fact, distractor, answer)

    def _supports_option(self, fact: Fact, option: Blank, answer: Blank) -> bool:
        """Whether `fact` contains all stems of `option` and most stems of `answer.question`."""
        fact_stems, question_stems = self._get_stems(fact.text), self._get_stems(answer.question)
        overlap = len(question_stems & fact_stems) / len(question_stems)
        return self._get_stems(option.phrase) <= fact_stems and overlap > _OVERLAP_THRESHOLD
