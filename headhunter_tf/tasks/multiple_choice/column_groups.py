"""Groups labelled answers by the values of their questions' extra columns."""

import math
from collections import Counter, defaultdict
from typing import NamedTuple

from headhunter_tf.tasks.multiple_choice.answer import Answer


class Group(NamedTuple):
    value: str  # empty for the questions whose cell is blank or missing
    question_count: int
    correct_count: int

    @property
    def accuracy(self) -> float:
        return self.correct_count / self.question_count


class ColumnGroups:
    """Counts outcomes by column and value. Drops a column with more than `max_values` values, which bounds memory."""

    def __init__(self, max_values: float = math.inf) -> None:
        self._max_values = max_values
        self._outcomes: Counter[bool] = Counter()
        self._outcomes_by_column: dict[str, dict[str, Counter[bool]]] = defaultdict(lambda: defaultdict(Counter))

    def add_answer(self, answer: Answer) -> None:
        """Counts `answer`, unless it is unlabelled."""
        if (is_correct := answer.is_correct) is None:
            return
        self._outcomes[is_correct] += 1
        for column, value in dict(answer.question.extra).items():
            outcomes_by_value = self._outcomes_by_column[column]
            if value and len(outcomes_by_value) <= self._max_values:
                outcomes_by_value[value][is_correct] += 1

    def list_groups(self) -> dict[str, list[Group]]:
        """Returns each column's groups in order of first occurrence, with the blank value last."""
        groups_by_column = {}
        for column, outcomes_by_value in self._outcomes_by_column.items():
            blank_outcomes = self._outcomes - sum(outcomes_by_value.values(), Counter[bool]())
            pairs = [*outcomes_by_value.items(), ("", blank_outcomes)]
            groups = [Group(value, outcomes.total(), outcomes[True]) for value, outcomes in pairs if outcomes]
            if len(groups) <= self._max_values:
                groups_by_column[column] = groups
        return groups_by_column
