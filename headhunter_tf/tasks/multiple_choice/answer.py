"""The result type of the multiple-choice task."""

from dataclasses import dataclass, field
from typing import Any

from headhunter_tf.data.question import Fact, Question
from headhunter_tf.reports.formatter import Provenance
from headhunter_tf.tasks.evidence import Evidence


@dataclass(frozen=True, slots=True)
class Answer:
    question: Question
    """Includes the retrieved facts."""
    prediction: int | None
    """The index of the predicted option; None if the model abstained."""
    probabilities: tuple[float, ...]
    """[O]"""
    weights: tuple[tuple[float, ...], ...] | None
    """[O, K] attention weight of each fact. None for the baseline model, which has no fact attention."""
    effects: tuple[tuple[float, ...], ...] | None = None
    """[O, K] decrease in an option's probability when the fact is removed. None without `leave_one_out`."""
    supported: bool | None = None
    """Whether the passages state the answer. None for a trained run, which does not verify that."""
    evidence: Evidence | None = None
    """Of a pretrained T5. All the passages that it read are the facts of the best option."""
    truncated: bool | None = False
    """Whether a text exceeded the model's token budget; None if the server does not report that."""
    provenance: Provenance = field(default=Provenance(), compare=False)

    @property
    def text(self) -> str | None:
        """The text of the predicted option; None if the model abstained."""
        return None if self.prediction is None else self.question.options[self.prediction].text

    @property
    def confidence(self) -> float:
        return max(self.probabilities)

    @property
    def best_option_index(self) -> int:
        """`prediction`, or the index of the most probable option if the model abstained."""
        return self.probabilities.index(self.confidence) if self.prediction is None else self.prediction

    @property
    def is_correct(self) -> bool | None:
        """Whether `best_option_index` equals the label; None if the question is unlabelled."""
        return None if self.question.answer is None else self.best_option_index == self.question.answer

    def rank_facts(self, option_index: int) -> list[tuple[Fact, float | None, float | None]]:
        """Returns an option's (fact, weight, effect) by descending absolute effect, then weight; ties are stable."""
        facts = self.question.options[option_index].facts or ()
        weights = [None] * len(facts) if self.weights is None else self.weights[option_index]
        effects = [None] * len(facts) if self.effects is None else self.effects[option_index]
        order = sorted(range(len(facts)), key=lambda index: (-abs(effects[index] or 0), -(weights[index] or 0)))
        return [(facts[index], weights[index], effects[index]) for index in order]

    def to_json(self) -> dict[str, Any]:
        """Returns the record that `predict --format=jsonl` writes."""
        record = self.question.to_json()
        record |= {"prediction": self.prediction, "supported": self.supported, "truncated": self.truncated}
        if evidence := self.evidence:
            record["evidence"] = evidence.to_json()
        for option_index, option in enumerate(record["options"]):
            option["probability"] = self.probabilities[option_index]
            for fact_index, fact in enumerate(option.get("facts", ())):
                fact["weight"] = None if self.weights is None else self.weights[option_index][fact_index]
                if self.effects is not None:
                    fact["effect"] = self.effects[option_index][fact_index]
        return record
