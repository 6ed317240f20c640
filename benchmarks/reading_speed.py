"""Benchmarks the pretrained reader against the same checkpoint on transformers, and prints a Markdown table.

    python -m benchmarks.reading_speed DATA

Each system has its own process. They alternate, and a time is the median of the rounds. Ours includes retrieval,
evidence and support. The peer is given our passages, and computes only each option's letter, in length-sorted batches.
"""

import argparse
import contextlib
import resource
import string
from collections.abc import Callable
from pathlib import Path

from benchmarks.processes import compute_medians, start_worker
from benchmarks.reading_data import QuestionSet
from benchmarks.workload import measure_seconds
from headhunter_tf import Headhunter, Question
from headhunter_tf.config.answering import DEFAULT_MODEL

PEER_BATCH_SIZE = 4

_predict: Callable[[int], list[int | None]]
"""Answers the first questions, given their number."""


def _start_ours(model_name: str, questions: list[Question], corpus: Path | None) -> list[str]:
    """Returns the peer's prompts."""
    global _predict
    model = Headhunter.load(model_name, corpus=[corpus] if corpus else [])

    def predict_options(question_count: int) -> list[int | None]:
        return [answer.prediction for answer in model.predict(questions[:question_count])]

    _predict = predict_options
    return [_format_prompt(answer.question) for answer in model.predict(questions)]


def _format_prompt(question: Question) -> str:
    evidence = "\n".join(fact.text for option in question.options for fact in option.facts or ())
    options = "\n".join(f"({question.get_label(index)}) {option.text}" for index, option in enumerate(question.options))
    return f"{evidence}\n\nQuestion: {question.text}\nOptions:\n{options}\nAnswer:"


def _start_peer(model_name: str, precision: str, prompts: list[str], option_counts: list[int]) -> None:
    global _predict
    import torch
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(model_name)
    model = transformers.T5ForConditionalGeneration.from_pretrained(model_name, dtype=getattr(torch, precision)).eval()
    letter_ids = [tokenizer(f"({letter}", add_special_tokens=False).input_ids[-1] for letter in string.ascii_uppercase]
    decoder_ids = torch.tensor([[tokenizer.pad_token_id, tokenizer.convert_tokens_to_ids("▁(")]])

    def predict_options(question_count: int) -> list[int | None]:
        ids = tokenizer(prompts[:question_count]).input_ids
        order = sorted(range(question_count), key=lambda index: len(ids[index]))
        predictions: list[int | None] = [None] * question_count
        for start in range(0, question_count, PEER_BATCH_SIZE):
            indices = order[start : start + PEER_BATCH_SIZE]
            inputs = tokenizer.pad({"input_ids": [ids[index] for index in indices]}, return_tensors="pt")
            with torch.inference_mode():
                logits = model(**inputs, decoder_input_ids=decoder_ids.expand(len(indices), -1), use_cache=False).logits
            for index, row in zip(indices, logits[:, -1, letter_ids], strict=True):
                predictions[index] = int(row[: option_counts[index]].argmax())
        return predictions

    _predict = predict_options


def _time_answers(question_count: int) -> float:
    return measure_seconds(lambda: _predict(question_count))


def _measure_accuracy_and_memory(labels: list[int | None]) -> tuple[float, float]:
    correct_count = sum(prediction == label for prediction, label in zip(_predict(len(labels)), labels, strict=True))
    return correct_count / len(labels), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--set", default="onestopqa")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--peer_precisions", nargs="+", default=["float32", "bfloat16"])
    parser.add_argument("--questions", type=int, default=64, help="per round, evenly spaced in the set")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()

    question_set = QuestionSet.load(arguments.set, arguments.data)
    questions = question_set.questions[:: len(question_set.questions) // arguments.questions][: arguments.questions]
    with contextlib.ExitStack() as stack:
        workers = {"Headhunter": start_worker(stack)}
        prompts = workers["Headhunter"](_start_ours, arguments.model, questions, question_set.corpus)
        for precision in arguments.peer_precisions:
            worker = workers[f"transformers, {precision}"] = start_worker(stack)
            worker(_start_peer, arguments.model, precision, prompts, [len(each.options) for each in questions])
        labels = [question.answer for question in questions]
        results = {name: worker(_measure_accuracy_and_memory, labels) for name, worker in workers.items()}
        seconds = compute_medians(workers, arguments.rounds, _time_answers, len(questions))
        latencies = compute_medians(workers, 3 * arguments.rounds, _time_answers, 1)
    print("| System | Questions/s | One question, ms | Peak GiB | Accuracy |\n" + "|---" * 5 + "|")
    for name, (accuracy, peak_gib) in results.items():
        cells = f"{len(questions) / seconds[name]:.2f} | {1000 * latencies[name]:.0f} | {peak_gib:.2f} | {accuracy:.1%}"
        print(f"| {name} | {cells} |")


if __name__ == "__main__":
    main()
