"""The questions of the reader benchmarks, from SQuAD 1.1's training set and SQuAD 2.0's dev set.

The 16 dev articles of the CS224n half are only ever scored. Of the other 19, which hold the only real unanswerable
questions, 4 select the checkpoint and the threshold, and 15 are trained on.
"""

import dataclasses
import functools
import itertools
import os
import random
import re
from collections.abc import Callable

from headhunter_tf.data.passages import PassageQuestion, read_squad

HELD_OUT_TITLES = ("Geology", "Civil_disobedience", "Southern_California", "Black_Death")

_NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]+(?: [A-Z][a-z]+)*")
_NUMBER = re.compile(r"\b\d+\b")
_VERB = re.compile(r"\b(is|are|was|were|can|has|have|had|does|do|did)\b")
_ANTONYMS = dict(
    pair.split("/")[::direction]
    for direction in (1, -1)
    for pair in re.findall(
        r"\S+",
        "first/last most/least more/less largest/smallest large/small high/low highest/lowest before/after "
        "early/late earliest/latest begin/end start/stop began/ended increase/decrease increased/decreased "
        "north/south east/west northern/southern eastern/western major/minor common/rare new/old oldest/newest "
        "win/lose won/lost with/without public/private open/close best/worst support/oppose include/exclude",
    )
)


class StudyData:
    def __init__(self, directory: str) -> None:
        self._directory = directory
        self.test_file = os.path.join(directory, "squad", "dev-v2.0.cs224n-half.json")
        self.vectors_file = os.path.join(directory, "glove", "glove.6B.50d.top50k.txt.gz")

    @functools.cached_property
    def test_questions(self) -> list[PassageQuestion]:
        return read_squad(self.test_file)

    @functools.cached_property
    def _other_dev(self) -> list[PassageQuestion]:
        test_titles = {question.title for question in self.test_questions}
        dev = read_squad(os.path.join(self._directory, "squad", "dev-v2.0.rebuilt.json"))
        return [question for question in dev if question.title not in test_titles]

    @functools.cached_property
    def answerable(self) -> list[PassageQuestion]:
        """SQuAD 1.1's training set."""
        return read_squad(os.path.join(self._directory, "squad", "train-v1.1.rebuilt.json.gz"))

    @property
    def held_out(self) -> list[PassageQuestion]:
        return [question for question in self._other_dev if question.title in HELD_OUT_TITLES]

    @property
    def train_from_dev(self) -> list[PassageQuestion]:
        """The 15 dev articles to train on, of whose questions about half are unanswerable."""
        return [question for question in self._other_dev if question.title not in HELD_OUT_TITLES]

    def create_training_set(self, answerable_count: int, perturbed_count: int) -> list[PassageQuestion]:
        """Returns `answerable_count` questions of 1.1, `perturbed_count` unanswerable variants, and `train_from_dev`.

        Without the perturbed questions, unanswerable ones would occur in only 15 articles.
        """
        rng = random.Random(0)
        sampled = rng.sample(self.answerable, min(answerable_count, len(self.answerable)))
        perturbed = filter(
            None, (perturb_question(each, rng) for each in rng.sample(self.answerable, len(self.answerable)))
        )
        questions = [*sampled, *itertools.islice(perturbed, perturbed_count), *self.train_from_dev]
        questions.sort(key=lambda question: (question.title, question.passage))
        return [dataclasses.replace(question, id=str(index)) for index, question in enumerate(questions)]


def perturb_question(question: PassageQuestion, rng: random.Random) -> PassageQuestion | None:
    """Negates `question`, or replaces a name, a number or an antonym. Returns None if the sampled rule cannot apply."""
    text, passage = question.text, question.passage

    def replace_match(pattern: re.Pattern[str], get_replacements: Callable[[str], list[str]]) -> str:
        candidates = [
            (match, replacement) for match in pattern.finditer(text) for replacement in get_replacements(match[0])
        ]
        if not candidates:
            return text
        match, replacement = rng.choice(candidates)
        return text[: match.start()] + replacement + text[match.end() :]

    def create_passage_lookup(pattern: re.Pattern[str]) -> Callable[[str], list[str]]:
        return lambda old: [new for new in pattern.findall(passage) if old in passage and new not in text]

    rule = rng.random()
    if rule < 0.06:
        perturbed_text = replace_match(
            _VERB, lambda verb: [] if re.search(r"\bnot\b|n't", text) else [f"{verb} not", f"{verb} never"]
        )
    elif rule < 0.2:
        perturbed_text = replace_match(_NAME, create_passage_lookup(_NAME))
    elif rule < 0.45:
        perturbed_text = replace_match(
            _NUMBER, lambda old: [*create_passage_lookup(_NUMBER)(old), str(int(old) + rng.randint(1, 20))]
        )
    else:
        perturbed_text = replace_match(
            re.compile(r"\w+"), lambda old: [_ANTONYMS[old]] if old in _ANTONYMS and old in passage else []
        )
    return None if perturbed_text == text else dataclasses.replace(question, text=perturbed_text, answers=())
