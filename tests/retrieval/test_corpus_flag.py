"""Every command prefers --corpus to the facts in its input, and reports a corpus that matches almost nothing."""

import json
import subprocess

import pytest

from headhunter_tf.cli.main import main
from headhunter_tf.config.common import CONCEPT_MATCH, CorpusSettings
from headhunter_tf.data.question import Option, Question
from headhunter_tf.retrieval.corpus_retriever import attach_facts, open_retriever
from headhunter_tf.retrieval.passage_search import search_passages
from tests.support import CHECKPOINTS, COMMAND, MILK, ROOT

MODEL_FLAG = f"--model={ROOT / 'tests/stored/release_0_2/apart'}"
NEW_FACT = "Milk is now kept cold in the drawer."


@pytest.fixture
def questions_file(write_file):
    """The options of its questions have facts."""
    rows = [MILK.to_json() | {"id": str(index), "question": f"{MILK.text} {index}", "answer": 1} for index in range(20)]
    return write_file("retrieved.jsonl", "\n".join(map(json.dumps, rows)))


@pytest.fixture
def unrelated_corpus_flag(write_file):
    return f"--corpus={write_file('unrelated.txt', 'Looms weave cloth.')}"


@pytest.mark.parametrize("command", [["retrieve"], pytest.param(["predict", MODEL_FLAG], marks=pytest.mark.slow)])
def test_corpus_replaces_stored_facts(run_cli, write_file, questions_file, command):
    def get_fact_texts(*flags):
        options = json.loads(run_cli(*command, f"--input={questions_file}", "--cs_len=1", *flags).splitlines()[0])
        return [[fact["text"] for fact in option["facts"]] for option in options["options"]]

    assert get_fact_texts() == [["An oven is hot."], ["Milk is kept in the fridge."], []]
    assert get_fact_texts(f"--corpus={write_file('new.txt', NEW_FACT)}") == [[], [], [NEW_FACT]]


@pytest.mark.slow
@pytest.mark.parametrize("command", ["ask", "predict", "evaluate"])
def test_answering_warns_about_unrelated_corpus(run_cli, questions_file, unrelated_corpus_flag, caplog, command):
    arguments = [MILK.text, "oven", "fridge"] if command == "ask" else [f"--input={questions_file}"]
    run_cli(command, MODEL_FLAG, unrelated_corpus_flag, *arguments)
    assert caplog.text.count("The corpus matches 0 of") == 1


@pytest.mark.slow
def test_retrieve_writes_warning_to_stderr(questions_file, unrelated_corpus_flag):
    command = [*COMMAND, "retrieve", unrelated_corpus_flag, f"--input={questions_file}"]
    assert "matches 0 of 20 questions" in subprocess.run(command, capture_output=True, text=True, check=True).stderr


@pytest.mark.slow
@pytest.mark.parametrize("command", ["train", "tune"])
def test_training_rejects_unrelated_corpus(questions_file, unrelated_corpus_flag, tmp_path, capsys, command):
    flags = [f"--train_file={questions_file}", f"--origin_model={CHECKPOINTS / 'bert'}", f"--output_dir={tmp_path}"]
    assert main([command, unrelated_corpus_flag, *flags]) == 1
    assert "the corpus has a fact for only 0 of" in capsys.readouterr().err


@pytest.mark.parametrize("unit", ["fact", "passage"])
@pytest.mark.parametrize(("matched_count", "warning_count"), [(0, 1), (1, 1), (2, 0)])
def test_warning_is_logged_once_below_a_tenth(write_file, cache_directory, caplog, unit, matched_count, warning_count):
    settings = CorpusSettings(corpus=[write_file("facts.txt", "Kilns glow.")], cache_dir=cache_directory)
    retriever = open_retriever(settings, unit)
    questions = [Question("Which?", (Option("kiln" if index < matched_count else "loom"),)) for index in range(20)]
    for _ in range(2):
        if unit == "passage":
            search_passages(questions, retriever, 1)
        else:
            list(attach_facts(questions, retriever, 1, CONCEPT_MATCH))
    assert caplog.text.count("The corpus matches") == warning_count
