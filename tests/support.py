"""Paths, questions, flags and a synthetic data set for the tests. No TensorFlow."""

import dataclasses
import json
import random
import shutil
import socket
import sys
from pathlib import Path

import safetensors.numpy

from headhunter_tf import Fact, Option, Question
from headhunter_tf.config.training import TrainSettings
from headhunter_tf.modeling.pretrained import load_pretrained_checkpoint
from headhunter_tf.tasks.multiple_choice.inputs import resolve_model_config
from headhunter_tf.tasks.registry import get_task_for_training
from headhunter_tf.tasks.training_inputs import SettingResolver

ROOT = Path(__file__).parents[1]
CHECKPOINTS = ROOT / "tests" / "checkpoints"
FAMILIES = ("bert", "roberta", "albert", "distilbert", "xlm-roberta", "mpnet", "modernbert")
COMMAND = [sys.executable, "-m", "headhunter_tf"]
CONVERGENCE_FLAGS = {"num_train_epochs": 12, "learning_rate": 3e-3}
"""With these, the tiny BERT learns the synthetic data set."""
_COLOURS = ("red", "green", "blue")


def create_question(text, **facts_by_option):
    return Question(text, tuple(Option(name, tuple(map(Fact, facts))) for name, facts in facts_by_option.items()))


def replace_options(question, options):
    return dataclasses.replace(question, options=tuple(options))


def remove_facts(question):
    return replace_options(question, [Option(option.text, ()) for option in question.options])


MILK = create_question(
    "Where is milk kept cold?",
    oven=["An oven is hot.", "Bread is baked in an oven."],
    fridge=[
        "Milk is kept in the fridge.",
        "A fridge is cold.",
        "It hums.",
        "Salad stays fresh there.",
        "It has a door.",
    ],
    drawer=[],
)
BEES = create_question(
    "What do bees make in the summer, when flowers are open?", honey=["Bees make honey."], wool=["Sheep."]
)


def write_dataset(directory, train_count=192, dev_count=60):
    """Each question asks which of three entities is red. Only the corpus states it, and each entity occurs once."""
    rng = random.Random(0)
    names = sorted({"".join(rng.choice(letters) for letters in ("bdgkpt", "aiou") * 2 + ("kpt",)) for _ in range(4000)})
    rng.shuffle(names)
    facts = []
    for split, question_count in [("train", train_count), ("dev", dev_count)]:
        rows = ["question,A,B,C,answer"]
        for _ in range(question_count):
            entities, colours = [names.pop() for _ in _COLOURS], rng.sample(_COLOURS, 3)
            rows.append(f"Which one is red?,{','.join(entities)},{'ABC'[colours.index('red')]}")
            for entity, colour in zip(entities, colours, strict=True):
                distractors = rng.sample(["small", "made", "used", "kept"], rng.randrange(4))
                facts += [f"{entity} is {attribute}" for attribute in [colour, *distractors]]
        (directory / f"{split}.csv").write_text("\n".join(rows) + "\n")
    rng.shuffle(facts)
    (directory / "facts.txt").write_text("\n".join(facts) + "\n")
    return directory


def create_train_flags(dataset_directory, output_directory, **overrides):
    return {
        "train_file": str(dataset_directory / "train.csv"),
        "dev_file": str(dataset_directory / "dev.csv"),
        "corpus": [str(dataset_directory / "facts.txt")],
        "origin_model": str(CHECKPOINTS / "bert"),
        "output_dir": str(output_directory),
        "precision": "float32",
        "cs_len": 4,
        "num_train_epochs": 1,
        **overrides,
    }


def read_training_inputs(flags):
    settings = TrainSettings.from_flags(**flags)
    return get_task_for_training(settings).inputs_class(settings)


def create_job(flags, replica_count=1):
    inputs = read_training_inputs(flags)
    return inputs.create_job(inputs.settings, replica_count)


def create_model_config(checkpoint_directory=CHECKPOINTS / "bert", **flags):
    """Returns the config of the multiple-choice model that `flags` resolve to in a new run."""
    resolver = SettingResolver(TrainSettings.from_flags(**flags), stored_defaults={})
    return resolve_model_config(resolver, load_pretrained_checkpoint(str(checkpoint_directory)))


def write_head_checkpoint(directory, family, head, labels=("contradiction", "entailment", "neutral")):
    """Writes the tiny checkpoint of `family` with a random `head`, such as `QuestionAnswering`, and returns its path.

    `labels` are the at most three labels of a `SequenceClassification` head.
    """
    shutil.copytree(CHECKPOINTS / family, directory)
    tensors = safetensors.numpy.load_file(directory / "model.safetensors")
    config = json.loads((directory / "config.json").read_text())
    config["architectures"] = [config["architectures"][0].replace("MaskedLM", head)]
    if head == "SequenceClassification":
        config["id2label"] = dict(enumerate(labels))
    for name, value in safetensors.numpy.load_file(directory / "heads.safetensors").items():
        if name.startswith(f"{head}/"):
            tensors[name.removeprefix(f"{head}/")] = value[: len(labels)] if len(value) == 3 else value
    safetensors.numpy.save_file(tensors, directory / "model.safetensors", {"format": "pt"})
    (directory / "config.json").write_text(json.dumps(config))
    return str(directory)


def write_sentence_encoder(directory, family="bert"):
    """Writes the tiny checkpoint of `family` as a sentence-transformers model with mean pooling. Returns its path."""
    shutil.copytree(CHECKPOINTS / family, directory)
    (directory / "1_Pooling").mkdir()
    (directory / "1_Pooling/config.json").write_text(json.dumps({"pooling_mode_mean_tokens": True}))
    return str(directory)


def find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
