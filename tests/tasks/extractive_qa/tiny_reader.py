"""A few passages, and the flags of readers that are small enough to memorize them in seconds."""

import dataclasses
import random
import re

from headhunter_tf import PassageQuestion, Span
from headhunter_tf.data.passages import write_squad
from tests.support import CHECKPOINTS


def _create_question(text, passage, answer, question_id):
    answers = (Span(answer, passage.index(answer)),) if answer else ()
    return PassageQuestion(text, passage, answers, question_id, "Things")


_KITCHEN = "Milk is kept in the fridge. The CAFÉ in 北京 sells 1,200 cakes."
_FARM = "Bees make honey. Sheep give wool."
# With windows of 48 tokens, its answer is in the last of several.
_LONG = "It is wet and it is cold. " * 7 + "The key is under the red door."
QUESTIONS = [
    _create_question("Where is milk kept?", _KITCHEN, "in the fridge", "milk"),
    _create_question("How many cakes?", _KITCHEN, "1,200", "cakes"),
    _create_question("Who sings?", _KITCHEN, None, "sings"),
    _create_question("What do bees make?", _FARM, "honey", "bees"),
    _create_question("What gives wool?", _FARM, "Sheep", "wool"),
    _create_question("Why not swim?", _FARM, None, "swim"),
    _create_question("Where is the key?", _LONG, "under the red door", "key"),
]


def write_passage_dataset(directory):
    """The dev questions differ from the training questions only by a space, so an overfitted model scores 100."""
    write_squad(QUESTIONS, str(directory / "train.json"))
    # Few long epochs take less time than many short ones, each with its evaluation.
    write_squad([dataclasses.replace(question, id="") for question in QUESTIONS * 25], str(directory / "repeated.json"))
    write_squad(
        [dataclasses.replace(question, text=f"{question.text} ") for question in QUESTIONS], str(directory / "dev.json")
    )
    text = " ".join(f"{question.text} {question.passage}" for question in QUESTIONS)
    words = sorted(set(re.findall(r"[a-z]+|[.?]", text.lower())))
    rng = random.Random(0)
    lines = [" ".join([word, *(f"{rng.gauss(0, 0.6):.3f}" for _ in range(8))]) for word in words]
    (directory / "vectors.txt").write_text("\n".join(lines) + "\n")
    return directory


def create_overfitting_flags(passage_directory):
    return {"train_file": str(passage_directory / "repeated.json"), "num_train_epochs": 4}


def create_reader_flags(passage_directory, output_directory, **overrides):
    flags = {
        "task_name": "squad",
        "train_file": str(passage_directory / "train.json"),
        "dev_file": str(passage_directory / "dev.json"),
        "origin_model": str(CHECKPOINTS / "bert"),
        "output_dir": str(output_directory),
        "precision": "float32",
        "max_length": 48,
        "dropout": 0.0,
        "learning_rate": 1e-2,
        "train_batch_size": 8,
        "num_train_epochs": 1,
    }
    if overrides.get("reader") == "bidaf":
        flags |= {"word_vectors": str(passage_directory / "vectors.txt"), "hidden_size": 16, "learning_rate": 1.5e-2}
    return flags | overrides
