import shlex
import subprocess
import sys

import pytest

from headhunter_tf.cli.main import COMMANDS, main


@pytest.mark.parametrize("command", COMMANDS)
def test_help_lists_command_and_its_flags(run_cli, command):
    assert f"  {command} " in run_cli("--help")
    assert {"export": "--export_dir", "cache": "--prune"}.get(command, "--corpus") in run_cli(command, "--help")


@pytest.mark.parametrize(
    ("command_line", "message"),
    [
        ("trian", "Did you mean train?"),
        ("train --learning_rat=1", "Did you mean --learning_rate?"),
        ("train --task_name=rerank_cqsa", "Did you mean rerank_csqa?"),
        ("train --cs_len=many", "cs_len"),
        ("train --cs_len=1000", "from 0 to 63"),
        ("train --learning_rate=nan", "at least 0"),
        ("train --flagfile=missing.flags", "missing.flags"),
        ("train --cs_len=0 --elasticsearch=https://me:secret@127.0.0.1", "HEADHUNTER_ELASTICSEARCH"),
        ("train --tpu=node", "gs://"),
        ("train --marks", "there is no flag --marks"),
        ("train --match_words", "there is no flag --match_words"),
        ("train --leading_space", "there is no flag --leading_space"),
        ("train --train_file=a.csv --dev_file=b.csv --dev_share=0.2", "--dev_share needs"),
        ("train stray", "'stray' is not a flag"),
        ("ask --model=./missing -- Which? -h -v", "not a run directory"),
        ("ask --model=m Which? -5 5", "Put -- before"),
        ("predict --model=m", "--input is missing"),
        ("predict --model=m --input=a.csv --output=./a.csv", "will not be overwritten"),
        ("predict --model=m --input=a.csv --format=jsnol", "Did you mean jsonl?"),
        ("predict --model=m --input=a.csv --server_timeout=5", "--server_timeout needs --server"),
        ("evaluate --input=a.json --predictions=p.json --model=m", "--model has no effect with --predictions"),
    ],
)
def test_invalid_command_line_prints_one_line_and_exits_with_1(capsys, command_line, message):
    assert main(shlex.split(command_line)) == 1
    output = capsys.readouterr()
    assert message in output.err
    assert (output.out, output.err.count("\n")) == ("", 1)


def test_command_does_not_import_keras_3(trained_run):
    arguments = ["ask", f"--model={trained_run}", "Red?", "a", "b"]
    command = [sys.executable, "-X", "importtime", "-m", "headhunter_tf", *arguments]
    modules = subprocess.run(command, capture_output=True, text=True, check=True).stderr.split()
    assert "tf_keras.src" in modules
    assert "keras.src" not in modules


@pytest.mark.parametrize("template", ["train --train_file={file}", "predict --model={run} --input={file}"])
def test_invalid_file_is_reported_with_line_number_before_tensorflow_import(trained_run, tmp_path, template):
    file = tmp_path / "invalid.csv"
    file.write_text("question,A,B,answer\nWhich?,this,that,A\nAnd now?,this,that,neither\n")
    script = "import sys; sys.modules['tensorflow'] = None; from headhunter_tf.cli.main import main; sys.exit(main())"
    arguments = template.format(file=file, run=trained_run).split()
    process = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=False)
    assert process.returncode == 1
    assert process.stderr.startswith(f"headhunter: {file}:3: ")
    assert process.stderr.count("\n") == 1


@pytest.mark.slow
def test_log_messages_reach_stderr_of_new_process(tmp_path):
    # pytest has already imported absl.logging, so only a new process has the executable's import order.
    (tmp_path / "facts.txt").write_text("Milk is white.\n")
    command = [sys.executable, "-m", "headhunter_tf", "index", f"--corpus={tmp_path}/facts.txt"]
    command.append(f"--cache_dir={tmp_path}/cache")  # A cached index logs nothing.
    assert "Indexing the corpus" in subprocess.run(command, capture_output=True, text=True, check=True).stderr
