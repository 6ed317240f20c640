"""The Prometheus metrics of one server."""

from collections.abc import Iterable
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_LATENCY_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120)


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        options: dict[str, Any] = {"namespace": "headhunter", "registry": self.registry}
        ProcessCollector(registry=self.registry)
        self._requests = Counter("requests", "HTTP requests.", ["route", "status"], **options)
        self._latency = Histogram("request_seconds", "Request latency.", ["route"], buckets=_LATENCY_BUCKETS, **options)
        self._answers = Counter("answers", "Answered questions.", ["kind", "supported", "truncated"], **options)
        self.batch_size = Histogram("batch_size", "Questions per batch.", buckets=(1, 2, 4, 8, 16, 32), **options)
        self.queue_length = Gauge("queue_length", "Questions that wait for a model.", ["kind"], **options)

    def record_request(self, route: str, status: int, seconds: float) -> None:
        self._requests.labels(route, status).inc()
        self._latency.labels(route).observe(seconds)

    def record_answers(self, kind: str, answers: Iterable[Any]) -> None:
        for answer in answers:
            self._answers.labels(kind, str(answer.supported).lower(), str(answer.truncated).lower()).inc()
