"""Answers the batches of one task, and isolates a failing question from the others."""

import contextlib
from typing import Any

from absl import logging

from headhunter_tf.api import Headhunter
from headhunter_tf.errors import HeadhunterError
from headhunter_tf.server.errors import RequestError
from headhunter_tf.server.logs import log_stack_trace, suppress_api_logs
from headhunter_tf.server.metrics import Metrics

_WARM_UP_BATCH_SIZE = 8  # A local model traces its graph only after its first few questions.


class TaskRunner:
    """`probe_question` is a valid question of the task `kind`. It has no client's text, so its errors are logged."""

    def __init__(self, model: Headhunter, kind: str, probe_question: Any, metrics: Metrics) -> None:
        self._model, self._kind, self._probe_question, self._metrics = model, kind, probe_question, metrics
        self._last_error_message = ""
        self.status = "not loaded"
        """`not loaded`, `ok` or `failing`: the result of the last call of the model."""

    def warm_up(self) -> None:
        """Loads the model, and raises if it cannot answer."""
        self._call_model([self._probe_question] * _WARM_UP_BATCH_SIZE)

    def probe_model(self) -> bool:
        """Returns whether the model and its index work. Logs the cause if not, unless it is the same as before."""
        try:
            self._call_model([self._probe_question] * (1 if self.status == "ok" else _WARM_UP_BATCH_SIZE))
        except Exception as error:
            self.status = "failing"
            if str(error) != self._last_error_message:
                is_unexpected = not isinstance(error, HeadhunterError)
                logging.error("Cannot answer %s questions: %s", self._kind, error, exc_info=is_unexpected)
            self._last_error_message = str(error)
        return self.status == "ok"

    def answer_batch(self, questions: list[Any]) -> list[Any]:
        """Returns an answer or a `RequestError` for each of `questions`."""
        self._metrics.batch_size.observe(len(questions))
        # The probe runs outside any `except` block, so that its logged error is not chained to a client's text.
        with contextlib.suppress(Exception):
            return self._answer_questions(questions)
        self.probe_model()
        return list(map(self._retry_question, questions))

    def _retry_question(self, question: Any) -> Any:
        if self.status != "ok":
            return self._create_unavailable_error()
        try:
            return self._answer_questions([question])[0]
        except Exception as error:
            log_stack_trace(error)
        if not self.probe_model():
            return self._create_unavailable_error()
        return RequestError(500, f"the model failed on question {question.id}")

    def _create_unavailable_error(self) -> RequestError:
        return RequestError(503, f"the model or the index for {self._kind} questions is unavailable; see the log")

    def _answer_questions(self, questions: list[Any]) -> list[Any]:
        answers = self._call_model(questions)
        self._metrics.record_answers(self._kind, answers)
        return answers

    def _call_model(self, questions: list[Any]) -> list[Any]:
        with suppress_api_logs():
            answers = list(self._model.predict(questions))
        self.status, self._last_error_message = "ok", ""
        return answers
