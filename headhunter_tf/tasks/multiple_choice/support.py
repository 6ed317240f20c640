"""Selects what the outputs show of the passages that a pretrained T5 read."""

from headhunter_tf.data.question import Fact
from headhunter_tf.tasks.evidence import Evidence
from headhunter_tf.tasks.multiple_choice.answer import Answer


def list_passages(answer: Answer) -> list[Fact]:
    """Returns the passages that were read, by descending weight."""
    # After an abstention between tied options, `best_option_index` may not be the option that has the passages.
    return [fact for index in range(len(answer.question.options)) for fact, _, _ in answer.rank_facts(index)]


def get_supporting_evidence(answer: Answer) -> Evidence | None:
    """Returns `answer.evidence`, or None if it does not state the answer."""
    return answer.evidence if answer.supported else None


def is_closed_book(answer: Answer) -> bool:
    """Returns whether a pretrained T5 answered without a corpus, a context or facts of the input."""
    return answer.supported is False and not answer.provenance.corpus and not list_passages(answer)
