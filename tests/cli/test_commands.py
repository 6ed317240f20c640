import csv
import json
import shlex
import subprocess
import sys

import msgspec
import pytest

from headhunter_tf import read_questions
from headhunter_tf.storage.run_directory import RunDirectory
from headhunter_tf.tasks.multiple_choice.config import ModelConfig
from tests.support import CHECKPOINTS, ROOT


def parse_json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def test_predict_prints_one_line_per_question_and_accepts_retrieve_output(
    run_cli, trained_run, dataset_directory, tmp_path
):
    dev_file, model_flag = f"{dataset_directory}/dev.csv", f"--model={trained_run}"
    retrieved = run_cli("retrieve", f"--corpus={dataset_directory}/facts.txt", f"--input={dev_file}", "--cs_len=4")
    (tmp_path / "retrieved.jsonl").write_text(retrieved)
    records = parse_json_lines(run_cli("predict", model_flag, f"--input={dev_file}", f"--report={tmp_path}/a.html"))
    assert records == parse_json_lines(run_cli("predict", model_flag, f"--input={tmp_path}/retrieved.jsonl"))
    assert [record["id"] for record in records] == [question.id for question in read_questions(dev_file)]
    assert records[0].keys() == {"id", "question", "answer", "options", "prediction", "supported", "truncated"}
    assert records[0]["options"][0]["facts"][0].keys() == {"text", "source", "weight"}
    assert sum(option["probability"] for option in records[0]["options"]) == pytest.approx(1)
    assert (tmp_path / "a.html").read_text().lower().startswith("<!doctype html>")


def test_evaluate_matches_csv_predictions(run_cli, trained_run, dataset_directory, tmp_path):
    flags = [f"--model={trained_run}", f"--input={dataset_directory}/dev.csv"]
    [metrics] = parse_json_lines(run_cli("evaluate", *flags))
    run_cli("predict", *flags, f"--output={tmp_path}/answers.csv")
    rows = list(csv.DictReader((tmp_path / "answers.csv").read_text("utf-8-sig").splitlines()))
    assert metrics["count"] == len(rows) == 60
    assert metrics["accuracy"] == pytest.approx(sum(row["correct"] == "1" for row in rows) / 60)


def test_ask_prints_answer_and_fact_source(run_cli, trained_run, dataset_directory):
    question = next(read_questions(f"{dataset_directory}/dev.csv"))
    output = run_cli("ask", f"--model={trained_run}", question.text, *(option.text for option in question.options))
    assert f"Answer: {question.options[question.answer].text}" in output
    assert "(facts.txt:" in output


def test_index_prints_fact_count(run_cli, dataset_directory):
    [record] = parse_json_lines(run_cli("index", f"--corpus={dataset_directory}/facts.txt"))
    assert record["facts"] == len((dataset_directory / "facts.txt").read_text().splitlines())


def write_commonsenseqa_files(dataset_directory, output_directory):
    """Writes the synthetic data set with the file names and formats of CommonsenseQA and OMCS."""
    splits = {"train_rand_split": "train", "dev_rand_split": "dev", "test_rand_split_no_answers": "dev"}
    for name, split in splits.items():
        with open(output_directory / f"{name}.jsonl", "w") as file:
            for question in list(read_questions(f"{dataset_directory}/{split}.csv"))[:20]:
                choices = [
                    {"label": "ABC"[index], "text": option.text} for index, option in enumerate(question.options)
                ]
                body = {"question_concept": "red", "choices": choices, "stem": question.text}
                label = {} if "test" in name else {"answerKey": "ABC"[question.answer]}
                print(json.dumps({"id": question.id, "question": body, **label}), file=file)
    facts = (dataset_directory / "facts.txt").read_text().splitlines()
    header = "id\ttext\tcreator_id\tcreated_on\tlanguage_id\tactivity_id\tscore"
    rows = [f"{index}\t{fact}\t1\t2006-11-14\ten\t1\t1" for index, fact in enumerate(facts)]
    (output_directory / "omcs-sentences-free.txt").write_text("\n".join([header, *rows, f"({len(rows)} rows)"]))


@pytest.mark.slow
def test_paper_command_lines_train_and_evaluate_paper_model(run_cli, dataset_directory, tmp_path):
    write_commonsenseqa_files(dataset_directory, tmp_path)
    flags = shlex.split(
        f"--task_name rerank_csqa --save_model_name mine --origin_model {CHECKPOINTS}/albert --cs_mode QAconcept-Match "
        f"--learning_rate 1e-5 --cs_len 7 --dev_cs_len 8 --output_dir {tmp_path}/runs --num_train_epochs 2 "
        "--train_batch_size 2 --eval_batch_size 2 --gradient_accumulation_steps 5 --check_loss_step 1 --max_length 80 "
        f"--adam_epsilon 1e-8 --fp16 --seed 0 --data_dir {tmp_path}"
    )
    subprocess.run([sys.executable, ROOT / "train_main.py", *flags], check=True)
    config = msgspec.convert(RunDirectory(f"{tmp_path}/runs/mine").read_manifest().model, ModelConfig)
    assert (config.layout, config.pooling, config.interceptor_residual) == ("cross", "filter", False)
    assert (config.question_tokens, config.fact_tokens, config.inference_fact_count) == (64, 16, 8)
    assert json.loads(run_cli("train", *flags, "--dev"))["count"] == 20
    with open(run_cli("train", *flags, "--test").strip()) as submission:
        rows = list(csv.reader(submission))
    assert [row[0] for row in rows] == [f"row-{number}" for number in range(1, 21)]
    assert {row[1] for row in rows} <= set("ABC")
