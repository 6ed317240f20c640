"""Load tests of `headhunter serve`, on a loopback server that this script starts. Prints Markdown tables.

latency     p50 and p99 at 1, 8 and 64 clients
throughput  8 clients against `predict` on the same questions, in alternating rounds
memory      the server's resident memory over 10,000 requests; use a small model
overload    64 clients against a queue of 8, and then one client

Each client sends its next question when it has the previous answer. No measurement starts a request after --seconds.
"""

import argparse
import collections
import contextlib
import functools
import http.client
import itertools
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np

import headhunter_tf
from benchmarks.processes import start_worker
from headhunter_tf.config.answering import DEFAULT_MODEL
from headhunter_tf.config.base import format_flags
from headhunter_tf.config.http_server import API_KEY_VARIABLE
from headhunter_tf.data.readers import read_mixed_questions
from headhunter_tf.tasks.router import create_question

Body = dict[str, Any]
TIMEOUT_SECONDS = 300
MIN_THROUGHPUT_RATIO = 0.85
_ROUND_COUNT = 3


class Sample(NamedTuple):
    status: int
    seconds: float


class LoadResult(NamedTuple):
    samples: list[Sample]
    seconds: float

    def count_statuses(self) -> dict[int, int]:
        return dict(sorted(collections.Counter(sample.status for sample in self.samples).items()))

    def compute_latency_ms(self, percentile: float, status: int = 200) -> float:
        latencies = [sample.seconds for sample in self.samples if sample.status == status]
        return 1000 * float(np.percentile(latencies, percentile)) if latencies else float("nan")

    @property
    def answers_per_second(self) -> float:
        return self.count_statuses().get(200, 0) / self.seconds


@contextlib.contextmanager
def start_server(**flags: Any) -> Iterator[int]:
    """Runs `headhunter serve` with `flags` on a free loopback port, and yields the port once the model is ready."""
    arguments = format_flags(flags | {"host": "127.0.0.1", "port": 0})
    environment = {name: value for name, value in os.environ.items() if name != API_KEY_VARIABLE}
    with tempfile.NamedTemporaryFile("r") as log, open(log.name, "a") as stderr:
        command = [sys.executable, "-m", "headhunter_tf", "serve", *arguments]
        process = subprocess.Popen(command, stderr=stderr, env=environment)
        try:
            deadline, text = time.monotonic() + TIMEOUT_SECONDS, ""
            while not (match := re.search(r"Ready on http://127\.0\.0\.1:(\d+)\n", text)):
                has_stopped = process.poll() is not None or time.monotonic() > deadline
                text += log.read()
                if has_stopped:
                    raise SystemExit(f"the server did not become ready:\n{text}")
                time.sleep(0.1)
            yield int(match[1])
        finally:
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(TIMEOUT_SECONDS)
            process.kill()


def open_connection(port: int) -> contextlib.closing[http.client.HTTPConnection]:
    return contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=TIMEOUT_SECONDS))


def send_request(connection: http.client.HTTPConnection, path: str, body: Body | None = None) -> tuple[int, bytes]:
    """Posts `body`, or gets `path` if there is none. Returns the response's status and content."""
    connection.request("POST" if body else "GET", path, json.dumps(body).encode() if body else None)
    response = connection.getresponse()
    return response.status, response.read()


def run_clients(
    port: int, bodies: Sequence[Body], client_count: int, seconds: float, max_requests: int = sys.maxsize
) -> LoadResult:
    """Posts `bodies` to /v1/ask in a cycle, until `seconds` have passed or `max_requests` were sent."""
    request_indices, samples, start_time = itertools.count(), [], time.perf_counter()

    def run_client(_: int) -> None:
        with open_connection(port) as connection:
            while (send_time := time.perf_counter()) < start_time + seconds:
                if (index := next(request_indices)) >= max_requests:
                    return
                status, _content = send_request(connection, "/v1/ask", bodies[index % len(bodies)])
                samples.append(Sample(status, time.perf_counter() - send_time))
                if status == 429:
                    time.sleep(1)  # The value of the Retry-After header.

    with ThreadPoolExecutor(client_count) as pool:
        list(pool.map(run_client, range(client_count)))
    return LoadResult(samples, time.perf_counter() - start_time)


def read_bodies(path: str) -> list[Body]:
    """Returns the request body of each question in a file."""
    return [
        {
            "question": question.text,
            "options": [option.text for option in question.options],
            "context": question.context,
        }
        if isinstance(question, headhunter_tf.Question)
        else {"question": question.text, "context": question.passage}
        for question in read_mixed_questions(path)
    ]


def check_no_errors(result: LoadResult) -> LoadResult:
    if set(result.count_statuses()) != {200}:
        raise SystemExit(f"some requests failed; the count by status is {result.count_statuses()}")
    return result


def measure_latency(flags: dict[str, Any], bodies: list[Body], seconds: float) -> None:
    print("| Clients | Requests | Questions a second | p50, ms | p99, ms |\n|---|---|---|---|---|")
    with start_server(**flags) as port:
        for client_count in (1, 8, 64):
            result = check_no_errors(run_clients(port, bodies, client_count, seconds))
            latencies = " | ".join(f"{result.compute_latency_ms(percentile):,.0f}" for percentile in (50, 99))
            print(f"| {client_count} | {len(result.samples):,} | {result.answers_per_second:.2f} | {latencies} |")


@functools.cache
def _load_model(flags_json: str) -> Any:
    return headhunter_tf.Headhunter.load(**json.loads(flags_json))


def measure_predict_rate(flags: dict[str, Any], bodies: list[Body], question_count: int) -> float:
    """Returns the questions a second of `predict`, with JSON output and without loading the model."""
    model = _load_model(json.dumps(flags))
    selected = itertools.islice(itertools.cycle(bodies), question_count)
    questions = [create_question(body["question"], body.get("options", ()), body["context"]) for body in selected]
    start_time = time.perf_counter()
    for answer in model.predict(questions):
        json.dumps(answer.to_json())
    return question_count / (time.perf_counter() - start_time)


def measure_throughput(flags: dict[str, Any], bodies: list[Body], seconds: float) -> None:
    rounds = []
    with contextlib.ExitStack() as stack:
        port, worker = stack.enter_context(start_server(**flags)), start_worker(stack)
        warm_up = run_clients(port, bodies, 8, seconds / _ROUND_COUNT, max_requests=32)
        worker(measure_predict_rate, flags, bodies, len(warm_up.samples))
        for _ in range(_ROUND_COUNT):
            result = check_no_errors(run_clients(port, bodies, 8, seconds / _ROUND_COUNT))
            predict_rate = worker(measure_predict_rate, flags, bodies, len(result.samples))
            rounds.append((result.answers_per_second, predict_rate, result.answers_per_second / predict_rate))
    server_rate, predict_rate, ratio = map(statistics.median, zip(*rounds, strict=True))
    print("| 8 clients, questions a second | `predict` | Ratio | Target |\n|---|---|---|---|")
    outcome = "met" if ratio >= MIN_THROUGHPUT_RATIO else "missed"
    print(f"| {server_rate:.2f} | {predict_rate:.2f} | {ratio:.0%} | {MIN_THROUGHPUT_RATIO:.0%}, {outcome} |")


def read_resident_mib(port: int) -> float:
    with open_connection(port) as connection:
        text = send_request(connection, "/metrics")[1].decode()
    return float(re.findall(r"^process_resident_memory_bytes (.*)", text, re.MULTILINE)[0]) / 2**20


def measure_memory(flags: dict[str, Any], bodies: list[Body], seconds: float) -> None:
    print("| Requests | Resident memory, MiB |\n|---|---|")
    request_count = 0
    with start_server(**flags) as port:
        for _ in range(10):
            # Every question is distinct, so that an unbounded cache would show.
            numbered = zip(range(request_count, request_count + 1000), itertools.cycle(bodies))
            distinct = [body | {"question": f"{number}. {body['question']}"} for number, body in numbered]
            request_count += len(check_no_errors(run_clients(port, distinct, 8, seconds, len(distinct))).samples)
            print(f"| {request_count:,} | {read_resident_mib(port):,.0f} |")


def measure_overload(flags: dict[str, Any], bodies: list[Body], seconds: float) -> None:
    print("| Phase | Clients | 200 | 429 | p50 of 200, ms | p50 of 429, ms |\n|---|---|---|---|---|---|")
    with start_server(**flags, max_queue=8) as port:
        for phase, client_count in {"Before": 1, "Overload": 64, "After": 1}.items():
            result = run_clients(port, bodies, client_count, seconds / 3)
            counts = result.count_statuses()
            if set(counts) != ({200, 429} if phase == "Overload" else {200}):
                raise SystemExit(f"in the phase {phase}, the count by status is {counts}")
            rejection_ms = f"{result.compute_latency_ms(50, 429):,.0f}" if 429 in counts else ""
            cells = f"{counts[200]:,} | {counts.get(429, 0):,} | {result.compute_latency_ms(50):,.0f} | {rejection_ms}"
            print(f"| {phase} | {client_count} | {cells} |")


def main() -> None:
    tests = {
        "latency": measure_latency,
        "throughput": measure_throughput,
        "memory": measure_memory,
        "overload": measure_overload,
    }
    sample = files("headhunter_tf.data") / "sample"
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tests", nargs="+", choices=tests)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--corpus", default=str(sample / "documents"))
    parser.add_argument("--input", default=str(sample / "quiz.csv"), help="a file of questions")
    parser.add_argument("--seconds", type=float, default=60, help="the time limit of each measurement")
    arguments = parser.parse_args()
    flags, bodies = {"model": arguments.model, "corpus": arguments.corpus}, read_bodies(arguments.input)
    for name in arguments.tests:
        tests[name](flags, bodies, arguments.seconds)
        print(flush=True)


if __name__ == "__main__":
    main()
