"""Edits one document at a time under a loopback `headhunter serve`, and measures when each edit shows in answers.

The first edits are made while the server is idle, to measure their CPU time, and the others under load.
Fails if a request fails, or if an edit under load takes longer than --max_seconds.
"""

import argparse
import json
import random
import re
import statistics
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from pathlib import Path

from benchmarks.load import TIMEOUT_SECONDS, Body, open_connection, run_clients, send_request, start_server
from headhunter_tf.config.answering import DEFAULT_MODEL

_SECTIONS_PER_DOCUMENT, _SENTENCES_PER_SECTION, _WORDS_PER_SENTENCE = 4, 5, 14
_POLL_SECONDS = 0.1
_LOAD_ROUND_SECONDS = 5


def write_documents(directory: Path, document_count: int) -> list[Body]:
    """Writes Markdown documents of random words from the sample facts. Returns questions that match them."""
    rng = random.Random(0)
    words = re.findall(r"[a-z]+", (files("headhunter_tf.data") / "sample/facts.txt").read_text().lower())

    def create_sentence() -> str:
        return " ".join(rng.choices(words, k=_WORDS_PER_SENTENCE)).capitalize()

    directory.mkdir()
    for index in range(document_count):
        sections = (
            f"## {rng.choice(words)}\n\n" + " ".join(f"{create_sentence()}." for _ in range(_SENTENCES_PER_SECTION))
            for _ in range(_SECTIONS_PER_DOCUMENT)
        )
        (directory / f"{index}.md").write_text(f"# Document {index}\n\n" + "\n\n".join(sections) + "\n")
    return [{"question": f"{create_sentence()}?", "options": rng.sample(sorted(set(words)), 3)} for _ in range(200)]


def fetch_text(port: int, path: str, body: Body | None = None) -> str:
    with open_connection(port) as connection:
        status, content = send_request(connection, path, body)
    if status != 200:
        raise SystemExit(f"{path} failed with status {status}: {content!r}")
    return content.decode()


def read_cpu_seconds(port: int) -> float:
    return float(re.findall(r"^process_cpu_seconds_total (.*)", fetch_text(port, "/metrics"), re.MULTILINE)[0])


def apply_edit(port: int, document: Path, number: int) -> tuple[float, float, float]:
    """Adds a sentence. Returns the wall and CPU seconds until the index switches, and the seconds until an answer."""
    sentence = f"The locker of zone Q{number}X has the access code {7000 + number}"
    body = {"question": f"What access code has the locker of zone Q{number}X?", "options": ["1234", "5678"]}

    def read_update_count() -> int:
        return json.loads(fetch_text(port, "/healthz"))["corpus"]["update_count"]

    update_count, start_cpu_seconds, start_time = read_update_count(), read_cpu_seconds(port), time.perf_counter()
    document.write_text(f"{document.read_text()}\n## Lockers\n\n{sentence}.\n")
    while read_update_count() == update_count:
        if time.perf_counter() - start_time > TIMEOUT_SECONDS:
            raise SystemExit(f"the index was not updated: {fetch_text(port, '/healthz')}")
        time.sleep(_POLL_SECONDS)
    switch_seconds, cpu_seconds = time.perf_counter() - start_time, read_cpu_seconds(port) - start_cpu_seconds
    if sentence not in fetch_text(port, "/v1/ask", body):
        raise SystemExit(f"the answer's evidence does not contain the edit of {document.name}")
    return switch_seconds, cpu_seconds, time.perf_counter() - start_time


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--documents", type=int, default=2000)
    parser.add_argument("--edits", type=int, default=5, help="the number of edits while idle, and again under load")
    parser.add_argument("--clients", type=int, default=8)
    parser.add_argument("--max_seconds", type=float, default=5)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--retrieval", default="bm25")
    for name in ("embedding_model", "elasticsearch", "cache_dir"):
        parser.add_argument(f"--{name}")
    arguments = parser.parse_args()
    flags = {name: getattr(arguments, name) for name in ("model", "retrieval", "embedding_model", "elasticsearch")}
    with tempfile.TemporaryDirectory() as directory:
        corpus, stop_event, statuses = Path(directory, "docs"), threading.Event(), list[int]()
        bodies = write_documents(corpus, arguments.documents)
        documents = list(enumerate(random.Random(0).sample(sorted(corpus.iterdir()), 2 * arguments.edits)))
        cache_directory = arguments.cache_dir or f"{directory}/cache"
        with start_server(**flags, corpus=str(corpus), cache_dir=cache_directory) as port, ThreadPoolExecutor() as pool:

            def generate_load() -> None:
                while not stop_event.is_set():
                    result = run_clients(port, bodies, arguments.clients, _LOAD_ROUND_SECONDS)
                    statuses.extend(sample.status for sample in result.samples)

            idle = [apply_edit(port, document, number) for number, document in documents[: arguments.edits]]
            load = pool.submit(generate_load)
            try:
                loaded = [apply_edit(port, document, number) for number, document in documents[arguments.edits :]]
            finally:
                stop_event.set()
            load.result()
    error_count, max_seconds = sum(status != 200 for status in statuses), max(seconds for seconds, _, _ in loaded)
    result = {
        "cpu_seconds_per_update": statistics.median(seconds for _, seconds, _ in idle),
        "max_idle_seconds_until_visible": max(seconds for seconds, _, _ in idle),
        "max_loaded_seconds_until_visible": max_seconds,
        "max_loaded_seconds_until_answered": max(seconds for _, _, seconds in loaded),
        "requests": len(statuses),
        "failed_requests": error_count,
    }
    print(json.dumps({name: round(value, 2) for name, value in result.items()}))
    if error_count or max_seconds > arguments.max_seconds:
        raise SystemExit(f"the target of no failed request and at most {arguments.max_seconds:g} seconds was missed")


if __name__ == "__main__":
    main()
