"""The state of a server: its model, a queue per task, and their health."""

import contextlib
import dataclasses
import os
import threading
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any

from headhunter_tf.api import Headhunter
from headhunter_tf.config.answering import DEFAULT_MODEL, AnswerSettings
from headhunter_tf.config.http_server import ServeSettings
from headhunter_tf.retrieval.corpus_watcher import CorpusWatcher
from headhunter_tf.server.batching import BatchQueue
from headhunter_tf.server.errors import RequestError
from headhunter_tf.server.metrics import Metrics
from headhunter_tf.server.task_runner import TaskRunner
from headhunter_tf.tasks.registry import Task, get_task_for_question
from headhunter_tf.tasks.router import create_question

PROBE_INTERVAL_SECONDS = 5.0
_GATEWAY_WORKER_COUNT = 4  # A remote model can run several batches at once. A local one uses every core for each.
_PROBE_QUESTIONS = [
    dataclasses.replace(create_question("Where is milk kept?", options, "Milk is kept in the fridge."), id="probe")
    for options in (["oven", "fridge"], [])
]


class Service:
    """Each task has its own queue, so that a model that is loading or failing does not block the other."""

    def __init__(self, settings: ServeSettings) -> None:
        self.settings = settings
        self.metrics = Metrics()
        self._model: Headhunter | None = None
        self._watcher: CorpusWatcher | None = None
        self._runners: dict[Task, TaskRunner] = {}
        self._queues: dict[Task, BatchQueue] = {}
        self._is_closing = threading.Event()
        self._exit_stack = contextlib.ExitStack()

    def load_model(self) -> None:
        """Opens the corpus and warms up `settings.model`. A gateway waits until its TF Serving answers."""
        settings = self.settings
        model = Headhunter(settings.select_group(AnswerSettings))
        for question in _PROBE_QUESTIONS:
            task = get_task_for_question(question)
            runner = self._runners[task] = TaskRunner(model, task.kind, question, self.metrics)
            queue = self._queues[task] = BatchQueue(
                runner.answer_batch, _GATEWAY_WORKER_COUNT if settings.server else 1
            )
            self._exit_stack.callback(queue.close)
            self.metrics.queue_length.labels(task.kind).set_function(queue.__len__)
        if settings.server:
            while not self._runners[model.task].probe_model():
                self._is_closing.wait(PROBE_INTERVAL_SECONDS)
        else:
            self._runners[model.task].warm_up()
        if settings.model == DEFAULT_MODEL:  # Beside another model, a default one loads only if a question needs it.
            for task in self._runners.keys() - {model.task}:
                self._runners[task].probe_model()
        if watcher := model.watch_corpus():
            self._watcher = self._exit_stack.enter_context(watcher)
        threading.Thread(target=self._probe_while_failing, args=[self._runners[model.task]], daemon=True).start()
        self._model = model

    def close(self) -> None:
        self._is_closing.set()
        self._exit_stack.close()

    def get_model(self) -> Headhunter:
        if self._model is None:
            raise RequestError(503, "the model is loading")
        return self._model

    @property
    def is_loaded(self) -> bool:
        return self._model is not None

    @property
    def is_ready(self) -> bool:
        """Whether the last call of `settings.model` succeeded."""
        return self._model is not None and self._runners[self._model.task].status == "ok"

    def get_health_report(self) -> dict[str, Any]:
        if self._model is None:
            return {"status": "loading"}
        models = {task.kind: runner.status for task, runner in self._runners.items()}
        corpus = self._get_corpus_report()
        is_degraded = "failing" in models.values() or (corpus and corpus["state"] == "stale")
        return {
            "status": "degraded" if is_degraded else "ok",
            "models": models,
            "queue_length": sum(map(len, self._queues.values())),
            "corpus": corpus,
        }

    def submit_questions(self, questions: Sequence[Any], *, enforce_limit: bool = True) -> list[Future[Any]]:
        """Queues all of the validated `questions` or none, and returns their futures. Only the event loop calls it."""
        tasks, groups = list(map(get_task_for_question, questions)), defaultdict(list)
        for task, question in zip(tasks, questions, strict=True):
            groups[task].append(question)
        limit = self.settings.max_queue
        if enforce_limit and any(len(self._queues[task]) + len(group) > limit for task, group in groups.items()):
            raise RequestError(429, f"the queue is full: its limit is {limit:,} questions")
        futures = {task: iter(self._queues[task].submit_items(group)) for task, group in groups.items()}
        return [next(futures[task]) for task in tasks]

    def _get_corpus_report(self) -> dict[str, Any] | None:
        """Omits local paths for every client, since a reverse proxy makes remote clients look local."""
        if self._watcher is None:
            return None
        report = self._watcher.get_status().to_json()
        for error in report["errors"]:
            if error["file"] is None:  # Its cause can name the cache directory or the cluster.
                error["cause"] = "the index could not be updated; see the log"
            for path in map(os.path.abspath, self.settings.corpus):
                error["cause"] = error["cause"].replace(path, os.path.basename(path))
        return report

    def _probe_while_failing(self, runner: TaskRunner) -> None:
        """A load balancer sends no question to a server that is not ready, so only a probe can detect recovery."""
        while not self._is_closing.wait(PROBE_INTERVAL_SECONDS):
            if runner.status == "failing":
                runner.probe_model()
