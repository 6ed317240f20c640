"""Measures time and memory at the usual size and at ten times it, and prints a Markdown table.

The inputs are the given questions and facts, repeated with a random word added. The encoder is a slice of the default
one, so that its fixed cost per question does not hide the growth of the other costs.

With --ties, it instead measures the CPU time of retrieval from a templated corpus, whose matches have equal scores.
"""

import argparse
import contextlib
import dataclasses
import itertools
import json
import os
import random
import shutil
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import safetensors.numpy

from benchmarks.usage import Usage, run_command
from headhunter_tf import read_questions
from headhunter_tf.config.models import ModelSettings
from headhunter_tf.data.text import read_lines
from headhunter_tf.modeling.pretrained import load_pretrained_checkpoint
from headhunter_tf.storage.paths import compute_fingerprint

QUESTION_COUNTS, FACT_COUNTS = (10_000, 100_000), (500_000, 5_000_000)
QUERY_QUESTION_COUNT = 2_000
TEMPLATED_FACT_COUNT = 1_000_000
_WIDTH = 32
_CITIES = ("Oslo", "Lima", "Cairo", "Perth")


def write_tiny_encoder(directory: Path) -> None:
    """Keeps the first layer and the first few dimensions."""
    shutil.copytree(load_pretrained_checkpoint(ModelSettings().origin_model).directory, directory)
    config = json.loads((directory / "config.json").read_text())
    original_sizes = (config["hidden_size"], config["intermediate_size"])
    weights = {
        name: value[tuple(slice(_WIDTH if size in original_sizes else None) for size in value.shape)].copy()
        for name, value in safetensors.numpy.load_file(directory / "model.safetensors").items()
    }
    safetensors.numpy.save_file(weights, directory / "model.safetensors")
    sizes = {"hidden_size": _WIDTH, "intermediate_size": _WIDTH, "num_attention_heads": 1, "num_hidden_layers": 1}
    (directory / "config.json").write_text(json.dumps(config | sizes))


def write_inputs(corpus: str, questions_file: str) -> None:
    write_tiny_encoder(Path("encoder"))
    facts, questions = [line.strip() for _, line in read_lines(corpus)], list(read_questions(questions_file))
    words, rng = sorted({word for fact in facts for word in fact.split()}), random.Random(0)
    for count in FACT_COUNTS:
        with open(f"facts-{count}.txt", "w") as file:
            for fact in itertools.islice(itertools.cycle(rng.sample(facts, len(facts))), count):
                print(fact, rng.choice(words), file=file)
    for count in (QUERY_QUESTION_COUNT, *QUESTION_COUNTS):
        with open(f"questions-{count}.jsonl", "w") as file:
            for index, question in enumerate(itertools.islice(itertools.cycle(questions), count)):
                changed = dataclasses.replace(question, id=str(index), text=f"{rng.choice(words)} {question.text}")
                print(json.dumps(changed.to_json()), file=file)


def measure_cpu_seconds(*positional: str, **flags: Any) -> float:
    start = os.times()
    run_command(*positional, **flags)
    end = os.times()
    return end.children_user + end.children_system - start.children_user - start.children_system


def print_tie_costs(question_count: int) -> None:
    """Each option matches a quarter of the facts, all with the same score. Process start-up is included."""
    rows = (f"Which warehouse stores parcels?,{','.join(_CITIES)}\n" for _ in range(question_count))
    Path("questions.csv").write_text("question,A,B,C,D\n" + "".join(rows))
    facts = [f"Parcel {n:07} is stored in the {_CITIES[n % 4]} warehouse.\n" for n in range(TEMPLATED_FACT_COUNT)]
    print("| Line order | `index`, CPU seconds | `retrieve`, CPU seconds per question | Checksum of the facts |")
    print("|---" * 4 + "|")
    for order, lines in [
        ("ascending", facts),
        ("descending", facts[::-1]),
        ("shuffled", random.Random(0).sample(facts, len(facts))),
    ]:
        Path("facts.txt").write_text("".join(lines))
        index_seconds = measure_cpu_seconds("index", corpus="facts.txt")
        seconds = measure_cpu_seconds("retrieve", corpus="facts.txt", input="questions.csv", stdout="retrieved.jsonl")
        options = (option for question in read_questions("retrieved.jsonl") for option in question.options)
        checksum = compute_fingerprint([fact.text for option in options for fact in option.facts or ()])
        print(f"| {order} | {index_seconds:.1f} | {seconds / question_count:.3f} | {checksum} |", flush=True)


def print_row(title: str, sizes: tuple[int, int], run: Callable[[int], Usage]) -> None:
    baseline, large = map(run, sizes)
    cells = [f"{low:.1f} to {high:.1f} | {high / low:.1f}" for low, high in zip(baseline, large, strict=True)]
    print(f"| {title} | {sizes[0]:,} to {sizes[1]:,} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=os.path.abspath, help="one fact per line")
    parser.add_argument("--input", type=os.path.abspath, help="questions with answers")
    parser.add_argument("--ties", type=int, metavar="QUESTION_COUNT", help="measure tied scores instead")
    arguments = parser.parse_args()
    if not (arguments.ties or (arguments.corpus and arguments.input)):
        parser.error("pass --corpus and --input, or --ties")
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        os.environ["HEADHUNTER_CACHE"] = os.path.abspath("cache")
        if arguments.ties:
            print_tie_costs(arguments.ties)
            return
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write_inputs, arguments.corpus, arguments.input).result()

        def run_retrieve(question_count: int, fact_count: int) -> Usage:
            files = {"input": f"questions-{question_count}.jsonl", "corpus": f"facts-{fact_count}.txt"}
            return run_command("retrieve", stdout=f"retrieved-{question_count}.jsonl", **files)

        def run_train(count: int) -> Usage:
            files: dict[str, Any] = {
                "train_file": f"retrieved-{count}.jsonl",
                "dev_share": 0.01,
                "save_model_name": count,
            }
            return run_command("train", origin_model="encoder", num_train_epochs=0.1, **files)

        def run_predict(count: int) -> Usage:
            return run_command("predict", model=f"runs/{QUESTION_COUNTS[0]}", input=f"retrieved-{count}.jsonl")

        print("| Command | Size | Seconds | Ratio | Peak GiB | Ratio |\n" + "|---" * 6 + "|")
        print_row("`index`, by facts", FACT_COUNTS, lambda count: run_command("index", corpus=f"facts-{count}.txt"))
        print_row(
            f"`retrieve` for {QUERY_QUESTION_COUNT:,} questions, by facts",
            FACT_COUNTS,
            lambda count: run_retrieve(QUERY_QUESTION_COUNT, count),
        )
        print_row(
            f"`retrieve` from {FACT_COUNTS[0]:,} facts, by questions",
            QUESTION_COUNTS,
            lambda count: run_retrieve(count, FACT_COUNTS[0]),
        )
        print_row("`train`, a tenth of an epoch, by questions", QUESTION_COUNTS, run_train)
        print_row("`predict`, by questions", QUESTION_COUNTS, run_predict)


if __name__ == "__main__":
    main()
