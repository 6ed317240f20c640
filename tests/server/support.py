"""An HTTP client and a fake model for the server's tests."""

import http.client
import json
import threading
from dataclasses import replace
from typing import ClassVar, NamedTuple

from headhunter_tf import Headhunter, HeadhunterError, Question
from headhunter_tf.reports.formatter import Provenance
from tests.reports.examples import EXPENSE_ANSWER, FOUNDER_ANSWER, NOT_FOUND_ANSWER

TIMEOUT_SECONDS = 120
CHOICE_BODY = {"question": "Which expense is not reimbursed?", "options": ["hotels", "fines"]}
OPEN_BODY = {"question": "Who founded it?"}


class Response(NamedTuple):
    status: int
    text: str
    headers: http.client.HTTPMessage

    @property
    def json(self):
        return json.loads(self.text)


class Client:
    def __init__(self, url, service=None):
        self.url, self.service = url, service

    @property
    def model(self):
        return self.service.get_model()

    def open_connection(self):
        return http.client.HTTPConnection(self.url.removeprefix("http://"), timeout=TIMEOUT_SECONDS)

    def send_request(self, path, body=None, *, method=None, **headers):
        """Gets `path`, or posts `body`. A dict is sent as JSON."""
        connection = self.open_connection()
        try:
            content = json.dumps(body) if isinstance(body, dict) else body
            connection.request(method or ("GET" if body is None else "POST"), path, content, headers)
            response = connection.getresponse()
            return Response(response.status, response.read().decode(), response.headers)
        finally:
            connection.close()

    def ask(self, body=CHOICE_BODY, **headers):
        return self.send_request("/v1/ask", body, **headers)

    def get_queue_length(self):
        return self.send_request("/healthz").json["queue_length"]


class FakeModel(Headhunter):
    """Validates like the real model, and returns example answers. It fails on a question that contains "crash"."""

    instances: ClassVar[list] = []

    def __init__(self, settings):
        super().__init__(settings)
        self.instances.append(self)
        self.batches, self.error, self.is_unblocked = [], None, threading.Event()
        self.is_unblocked.set()

    def predict(self, questions, columns=None):
        self.batches.append([question.text for question in questions])
        assert self.is_unblocked.wait(TIMEOUT_SECONDS)
        if self.error:
            raise self.error
        for question in questions:
            if "crash" in question.text:
                raise HeadhunterError(f"cannot answer {question.text!r}", file=self._settings.model)
            answer = FOUNDER_ANSWER if "founded" in question.text else NOT_FOUND_ANSWER
            answer = EXPENSE_ANSWER if isinstance(question, Question) else answer
            provenance = Provenance(self._settings.model, self._settings.corpus)
            yield replace(
                answer, question=replace(answer.question, text=question.text, id=question.id), provenance=provenance
            )
