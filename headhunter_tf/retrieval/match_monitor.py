"""Warns when a corpus matches almost none of the questions."""

import threading
from collections.abc import Iterable, Sequence

from absl import logging

from headhunter_tf.retrieval.retriever import Hit

MIN_MATCHED_QUESTION_FRACTION = 0.1


class MatchMonitor:
    """Counts the questions of one retriever, and warns at most once. Thread-safe."""

    def __init__(self, language: str) -> None:
        self._language = language
        self._lock = threading.Lock()
        self._question_count = self._matched_count = 0
        self._has_warned = False

    def record_matches(self, hits_by_question: Sequence[Iterable[Hit]]) -> None:
        with self._lock:
            self._question_count += len(hits_by_question)
            self._matched_count += sum(any(hit.is_match for hit in hits) for hits in hits_by_question)
            if not self._has_warned and self._matched_count < MIN_MATCHED_QUESTION_FRACTION * self._question_count:
                self._has_warned = True
                logging.warning(
                    f"The corpus matches {self._matched_count:,} of {self._question_count:,} questions; the others "
                    f"have no evidence. Check --corpus and --language (now {self._language})."
                )
