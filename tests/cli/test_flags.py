import pytest

from headhunter_tf.cli import train
from headhunter_tf.cli.flags import parse_flags
from tests.support import ROOT


@pytest.mark.parametrize(
    ("command_line", "expected"),
    [("--tpu", "local"), ("--tpu --seed 0", "local"), ("--tpu node", "node"), ("--tpu=node", "node")],
)
def test_tpu_flag_has_optional_value(command_line, expected):
    settings, _ = parse_flags(train.Flags, ["--output_dir=gs://bucket", *command_line.split()])
    assert settings.tpu == expected


@pytest.mark.parametrize("file", sorted((ROOT / "flags").iterdir()), ids=lambda file: file.name)
def test_bundled_flagfile_parses_in_any_working_directory(file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings, _ = parse_flags(train.Flags, [f"--flagfile=flags/{file.name}"])
    assert settings.save_model_name == file.stem
