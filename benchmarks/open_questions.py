"""Measures the default reader of open questions on SQuAD 2.0's dev set, and prints one JSON line for each part.

    python -m benchmarks.open_questions DATA OUTPUT

passage  F1 and speed of Headhunter and transformers on the same questions, each with its paragraph
corpus   F1 on answerable questions, with the articles of the CS224n half as the corpus and no paragraph
removed  the abstention rate on those questions, when each one's article is not in the corpus

The same command resumes from the results in OUTPUT, so use a new OUTPUT after changing the code.
"""

import argparse
import contextlib
import gc
import json
import random
import re
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from benchmarks.processes import start_worker
from headhunter_tf import Headhunter, PassageQuestion, Reader, read_squad, score
from headhunter_tf.data.passages import remove_passage

CHUNK_SIZE = 100
WARMUP_QUESTION_COUNT = 8
SYSTEMS = ("headhunter", "transformers")

Record = dict[str, Any]
_answer_questions: Callable[[Sequence[PassageQuestion]], list[str]]


def compute_records(file: Path, count: int, compute_record: Callable[[int], Record]) -> list[Record]:
    """Returns `count` records, and computes only those that `file` does not hold yet."""
    records = json.loads(file.read_text()) if file.exists() else []
    for index in range(len(records), count):
        records.append(compute_record(index))
        file.with_suffix(".tmp").write_text(json.dumps(records))
        file.with_suffix(".tmp").replace(file)
    return records


def split_chunks(questions: list[PassageQuestion]) -> list[list[PassageQuestion]]:
    return [questions[start : start + CHUNK_SIZE] for start in range(0, len(questions), CHUNK_SIZE)]


def _start_system(name: str, peer_batch_tokens: int, warmup_questions: list[PassageQuestion]) -> None:
    global _answer_questions
    if name == "transformers":
        from benchmarks.span_peer import SpanPeer

        _answer_questions = SpanPeer(peer_batch_tokens).answer_questions
    else:
        reader = Reader.load(precision="float32")
        _answer_questions = lambda questions: [answer.text for answer in reader.predict(questions)]  # noqa: E731
    _answer_questions(warmup_questions)


def _time_answers(questions: list[PassageQuestion]) -> Record:
    start, cpu_start = time.perf_counter(), time.process_time()
    texts = _answer_questions(questions)
    return {"texts": texts, "seconds": time.perf_counter() - start, "cpu_seconds": time.process_time() - cpu_start}


def measure_passages(questions: list[PassageQuestion], file: Path, peer_batch_tokens: int) -> Record:
    """The systems alternate on each chunk, so a change in machine load affects them equally."""
    chunks = split_chunks(questions)
    with contextlib.ExitStack() as stack:
        workers = {}

        def measure_chunk(index: int) -> Record:
            record = {}
            for name in SYSTEMS[:: -1 if index % 2 else 1]:
                if name not in workers:
                    workers[name] = start_worker(stack)
                    workers[name](_start_system, name, peer_batch_tokens, questions[:WARMUP_QUESTION_COUNT])
                record[name] = workers[name](_time_answers, chunks[index])
            return record

        records = compute_records(file, len(chunks), measure_chunk)
    texts = {name: [text for record in records for text in record[name]["texts"]] for name in SYSTEMS}
    result: Record = {"same_answers": sum(first == second for first, second in zip(*texts.values(), strict=True))}
    for name in SYSTEMS:
        metrics = score(questions, dict(zip([question.id for question in questions], texts[name], strict=True)))
        result[name] = {"exact": metrics["exact"], "f1": metrics["f1"]}
        for unit in ("second", "cpu_second"):
            result[name][f"questions_per_{unit}"] = len(questions) / sum(each[name][f"{unit}s"] for each in records)
    return result


def write_articles(questions: list[PassageQuestion], directory: Path) -> dict[str, Path]:
    """Writes the paragraphs of each article as a Markdown file, and returns the files by title."""
    directory.mkdir(parents=True, exist_ok=True)
    paragraphs: dict[str, dict[str, None]] = defaultdict(dict)
    for question in questions:
        paragraphs[question.title][" ".join(question.passage.split())] = None
    files = {title: directory / (re.sub(r"\W", "_", title) + ".md") for title in paragraphs}
    for title, file in files.items():
        file.write_text("\n\n".join([f"# {title.replace('_', ' ')}", *paragraphs[title]]) + "\n", "utf-8")
    return files


def measure_corpora(groups: list[tuple[list[Path], list[PassageQuestion]]], file: Path) -> Record:
    """Answers each group of questions from its corpus, without their paragraphs."""

    def answer_group(index: int) -> Record:
        corpus, questions = groups[index]
        gc.collect()  # Frees the previous group's model, which has reference cycles.
        answers = Headhunter.load(corpus=corpus).predict(map(remove_passage, questions))
        return {each.question.id: {"text": each.text, "best": each.best.text} for each in answers}

    answers = {key: each for record in compute_records(file, len(groups), answer_group) for key, each in record.items()}
    questions = [question for _, group in groups for question in group]
    metrics, forced_metrics = (
        score(questions, {key: answer[field] for key, answer in answers.items()}) for field in ("text", "best")
    )
    return {
        "exact": metrics["exact"],
        "f1": metrics["f1"],
        "f1_without_abstention": forced_metrics["f1"],
        "abstention_rate": sum(not answer["text"] for answer in answers.values()) / len(answers),
    }


def main() -> None:
    parts = ("passage", "corpus", "removed")
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="holds squad/dev-v2.0.rebuilt.json and squad/dev-v2.0.cs224n-half.json")
    parser.add_argument("output", type=Path)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--questions", type=int, default=1000)
    parser.add_argument("--development", action="store_true", help="use the 19 articles outside the CS224n half")
    parser.add_argument("--peer_batch_tokens", type=int, default=1024, help="padded tokens in a batch of transformers")
    arguments = parser.parse_args()

    split = "development" if arguments.development else "evaluation"
    questions = read_squad(str(arguments.data / "squad/dev-v2.0.cs224n-half.json"))
    if arguments.development:
        titles = {question.title for question in questions}
        all_questions = read_squad(str(arguments.data / "squad/dev-v2.0.rebuilt.json"))
        questions = [question for question in all_questions if question.title not in titles]
    articles = write_articles(questions, arguments.output / split)
    answerable = random.Random(0).sample([question for question in questions if question.answers], arguments.questions)

    for part in arguments.parts:
        file = arguments.output / f"{split}-{part}-{arguments.questions}.json"
        if part == "passage":
            sample = random.Random(0).sample(questions, arguments.questions)
            result = measure_passages(sample, file, arguments.peer_batch_tokens)
        elif part == "corpus":
            result = measure_corpora([(list(articles.values()), chunk) for chunk in split_chunks(answerable)], file)
        else:
            groups = [
                ([path for other, path in articles.items() if other != title], group)
                for title in articles
                if (group := [question for question in answerable if question.title == title])
            ]
            result = measure_corpora(groups, file)
        print(json.dumps({"part": part, "split": split, "questions": arguments.questions, **result}), flush=True)


if __name__ == "__main__":
    main()
