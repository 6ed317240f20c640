"""Stores a paused run of each task and layout, and what the installed release computes when it resumes them.

    python tests/stored/write_fixtures.py OUTPUT_DIRECTORY

Run it once for each released format version, with that release on the import path, and commit the directory. It uses
only the documented API and TensorFlow's checkpoint reader. `expected.json` holds each run's flags and outputs, and
`resumed/` its weights.
"""

import contextlib
import json
import logging
import os
import shutil
import signal
import sys
from pathlib import Path

import safetensors.numpy
import tensorflow as tf
from tensorflow.core.protobuf.trackable_object_graph_pb2 import TrackableObjectGraph

import headhunter_tf

TESTS = Path(__file__).resolve().parents[1]
SAMPLE = TESTS.parent / "headhunter_tf/data/sample"
# With a larger epsilon, Adam does not amplify rounding error in gradients, so weights compare across processors.
COMMON = {"output_dir": "runs", "precision": "float32", "adam_epsilon": 1e-4, "dropout": 0.1, "num_train_epochs": 2}
MULTIPLE_CHOICE = COMMON | {
    "train_file": "train.csv",
    "dev_file": "dev.csv",
    "corpus": "facts.txt",
    "train_batch_size": 8,
}
ALBERT = MULTIPLE_CHOICE | {"origin_model": "checkpoints/albert"}
SQUAD = COMMON | {
    "task_name": "squad",
    "train_file": "passages-train.json",
    "dev_file": "passages-dev.json",
    "max_length": 48,
}
SQUAD |= {"origin_model": "checkpoints/albert", "learning_rate": 3e-3}
BIDAF = SQUAD | {"reader": "bidaf", "word_vectors": "vectors.txt", "hidden_size": 8}
RUNS = {
    "defaults": MULTIPLE_CHOICE | {"origin_model": "checkpoints/sentence_encoder"},
    "general_facts": ALBERT | {"layout": "apart", "cs_mode": "anyQA-Match"},
    "both": ALBERT | {"layout": "both"},
    "shared": MULTIPLE_CHOICE | {"origin_model": "checkpoints/roberta"},
    "cross": ALBERT | {"task_name": "rerank_csqa", "cs_len": 3},
    "mean": ALBERT | {"task_name": "rerank_csqa_without_rerank", "cs_len": 3},
    "baseline": ALBERT | {"task_name": "baseline", "cs_len": 3},
    "switches_off": MULTIPLE_CHOICE | {"origin_model": "checkpoints/roberta", "layout": "both"},
    "ignored_flags": ALBERT | {"task_name": "rerank_csqa_without_rerank", "cs_len": 3},
    "transformer": SQUAD,
    "bidaf_lstm": BIDAF,
    "bidaf_gru": BIDAF | {"rnn": "gru", "subwords": "pooled", "join": "mlp", "trainable_words": True},
}
# Flags of the first process alone: other precisions, and flags that only release 0.5 accepts.
FLAGS_BEFORE_PAUSE = {
    "both": {"precision": "bfloat16"},
    "cross": {"precision": "auto", "fp16": True},
    "switches_off": {"marks": False, "match_words": False, "leading_space": False},
    "ignored_flags": {"general_facts": True, "interceptor_heads": 2},
}
SEARCH = ALBERT | {"layout": "apart", "tuner": "random", "max_trials": 3, "train_batch_size": 8, "num_train_epochs": 2}
GENERATOR = {
    "method": "neural",
    "input": "passages-train.json",
    "hidden_size": 4,
    "num_train_epochs": 3,
    "per_passage": 1,
}


@contextlib.contextmanager
def interrupt_at_evaluation(evaluation_count):
    """Sends Ctrl-C when that many dev evaluations have been logged, for the commands that have no --stop_at_step."""
    evaluations = []

    def count_record(record):
        if record.getMessage().startswith("Step "):
            evaluations.append(record)
            if len(evaluations) == evaluation_count:
                signal.raise_signal(signal.SIGINT)
        return True

    logger = logging.getLogger("absl")
    logger.setLevel(logging.INFO)
    logger.addFilter(count_record)
    with contextlib.suppress(KeyboardInterrupt):
        yield
        raise AssertionError("the command finished before it was interrupted")
    logger.removeFilter(count_record)


def copy_inputs():
    for name, row_count in [("train.csv", 24), ("dev.csv", 6)]:
        Path(name).write_text("".join((SAMPLE / name).read_text().splitlines(keepends=True)[: 1 + row_count]))
    for name in ("facts.txt", "passages-train.json", "passages-dev.json"):
        shutil.copy(SAMPLE / name, name)
    words = sorted({word for word in Path("facts.txt").read_text().lower().split() if word.isalpha()})[::12]
    vectors = tf.random.stateless_normal([len(words), 6], seed=[0, 0]).numpy()
    lines = [" ".join([word, *(f"{value:.3f}" for value in row)]) for word, row in zip(words, vectors, strict=True)]
    Path("vectors.txt").write_text("\n".join(lines) + "\n")


def copy_checkpoints():
    """Copies the tiny checkpoints to ./checkpoints, with ALBERT also as a sentence encoder."""
    shutil.copytree(TESTS / "checkpoints", "checkpoints")
    pooling = Path(shutil.copytree("checkpoints/albert", "checkpoints/sentence_encoder"), "1_Pooling")
    pooling.mkdir()
    (pooling / "config.json").write_text('{"pooling_mode_mean_tokens": true}')


def compute_outputs(run_directory, dev_file):
    """Returns the numbers in the run's answers to the first dev questions."""
    answers = list(headhunter_tf.load(run_directory, precision="float32").predict(dev_file))[:6]
    if dev_file.endswith(".json"):
        return [[answer.best.start, answer.best.end, answer.confidence] for answer in answers]
    return [[*answer.probabilities, *(w for weights in answer.weights or () for w in weights)] for answer in answers]


def read_latest_weights(run_directory):
    """Returns the model's weights in the latest checkpoint, by their names in best.safetensors."""
    reader = tf.train.load_checkpoint(f"{run_directory}/checkpoints")
    names = safetensors.numpy.load_file(f"{run_directory}/best.safetensors").keys() - {"metrics"}
    graph = TrackableObjectGraph.FromString(reader.get_tensor("_CHECKPOINTABLE_OBJECT_GRAPH"))
    keys = {attribute.full_name: attribute.checkpoint_key for node in graph.nodes for attribute in node.attributes}
    return {name: reader.get_tensor(keys[name]) for name in names}


@contextlib.contextmanager
def restore_afterwards(run_directory):
    shutil.copytree(run_directory, "backup")
    yield
    shutil.rmtree(run_directory)
    os.rename("backup", run_directory)


def main(output_directory):
    Path(output_directory, "resumed").mkdir(parents=True)
    os.chdir(output_directory)
    os.environ["HEADHUNTER_CACHE"] = "cache"
    copy_inputs()
    copy_checkpoints()
    expected = {"runs": {}}
    for name, flags in RUNS.items():
        flags, run_directory = flags | {"save_model_name": name}, f"runs/{name}"
        first_flags = flags | FLAGS_BEFORE_PAUSE.get(name, {})
        headhunter_tf.train(**first_flags, stop_at_step=2)
        paused = compute_outputs(run_directory, flags["dev_file"])
        with restore_afterwards(run_directory):
            headhunter_tf.train(**first_flags | {"precision": "float32", "fp16": False})
            safetensors.numpy.save_file(read_latest_weights(run_directory), f"resumed/{name}.safetensors")
            resumed = compute_outputs(run_directory, flags["dev_file"])
        expected["runs"][name] = {"flags": flags, "paused": paused, "resumed": resumed}

    with interrupt_at_evaluation(3):
        headhunter_tf.tune(**SEARCH)
    with restore_afterwards("runs/search"):
        trials = headhunter_tf.tune(**SEARCH).trials
        metrics = [json.loads(Path(f"runs/search/trials/{trial.id}/metrics.json").read_text()) for trial in trials]
    losses = [entry["loss"] for entry in metrics]
    expected["search"] = {"flags": SEARCH, "values": [trial.values for trial in trials], "losses": losses}

    with interrupt_at_evaluation(1):
        headhunter_tf.augment(**GENERATOR)
    with restore_afterwards("runs/generator"):
        with contextlib.suppress(headhunter_tf.HeadhunterError):  # So small a generator may write no question.
            headhunter_tf.augment(**GENERATOR)
        safetensors.numpy.save_file(read_latest_weights("runs/generator"), "resumed/generator.safetensors")
    expected["generator"] = {"flags": GENERATOR}

    retrieved = headhunter_tf.retrieve("dev.csv", corpus="facts.txt", cs_len=3)
    expected["retrieved"] = [question.to_json() for question in retrieved]
    Path("expected.json").write_text(json.dumps(expected) + "\n")
    # Event files and lock files name the machine, or are not content.
    for directory in ["checkpoints", *Path("runs").rglob("logs")]:
        shutil.rmtree(directory)
    for lock_file in Path().rglob("*.lock"):
        lock_file.unlink()


if __name__ == "__main__":
    main(sys.argv[1])
