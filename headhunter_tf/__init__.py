"""Answers multiple-choice questions from evidence retrieved out of a corpus, and shows that evidence.

It also answers questions without options, from a passage. TensorFlow is imported when a model first runs.
"""

import importlib
from typing import TYPE_CHECKING, Any

from headhunter_tf.data.passages import PassageQuestion, Span
from headhunter_tf.data.question import Fact, Option, Question
from headhunter_tf.errors import HeadhunterError
from headhunter_tf.tasks.extractive_qa.answer import PassageAnswer
from headhunter_tf.tasks.multiple_choice.answer import Answer

if TYPE_CHECKING:
    from headhunter_tf.api import (
        Headhunter,
        Reader,
        augment,
        load,
        read_questions,
        read_squad,
        retrieve,
        score,
        train,
        tune,
        write_report,
    )

__all__ = [
    "Answer",
    "Fact",
    "Headhunter",
    "HeadhunterError",
    "Option",
    "PassageAnswer",
    "PassageQuestion",
    "Question",
    "Reader",
    "Span",
    "augment",
    "load",
    "read_questions",
    "read_squad",
    "retrieve",
    "score",
    "train",
    "tune",
    "write_report",
]


def __getattr__(name: str) -> Any:
    if name in __all__:
        return getattr(importlib.import_module("headhunter_tf.api"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
