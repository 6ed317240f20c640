"""Runs the docs' `sh` and `python` blocks. Those that need external hardware or services have no language tag."""

import re
import shlex
import shutil

import pytest

from headhunter_tf.cli.main import main
from headhunter_tf.cli.reference import format_reference
from headhunter_tf.config.answering import DEFAULT_MODEL, DEFAULT_READER
from headhunter_tf.config.models import ModelSettings
from tests.support import CHECKPOINTS, ROOT, write_head_checkpoint

FIRST_PAGE = ROOT / "docs/training.md"  # It trains the run that the other pages use.
PAGES = [FIRST_PAGE, ROOT / "README.md", *sorted(set(ROOT.glob("docs/*.md")) - {FIRST_PAGE})]


def extract_code_blocks(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def parse_commands(script):
    for line in script.replace("\\\n", " ").splitlines():
        words = shlex.split(line.partition(" > ")[0], comments=True)
        if words[:1] == ["headhunter"]:
            yield words[1:]


@pytest.mark.slow
def test_documented_examples_run(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "headhunter_tf/data/sample", tmp_path, dirs_exist_ok=True)
    # A directory with a model's name takes precedence over the hub model.
    shutil.copytree(CHECKPOINTS / "bert", tmp_path / ModelSettings().origin_model)
    for name in (DEFAULT_MODEL, "google/flan-t5-large"):
        shutil.copytree(CHECKPOINTS / "t5", tmp_path / name)
    write_head_checkpoint(tmp_path / DEFAULT_READER, "roberta", "QuestionAnswering")
    reranker_directory = tmp_path / "cross-encoder/ms-marco-MiniLM-L6-v2"
    write_head_checkpoint(reranker_directory, "bert", "SequenceClassification", labels=["LABEL_0"])
    for name in ("docs", "wiki"):
        shutil.copytree(tmp_path / "documents", tmp_path / name)
    monkeypatch.chdir(tmp_path)
    quickstart = (ROOT / "Makefile").read_text().replace("$(BIN)/", "").replace("$(SAMPLE)", ".")
    for language, code in [("sh", quickstart), *(block for page in PAGES for block in extract_code_blocks(page))]:
        if language == "python":
            exec(code, {})
        else:
            for arguments in parse_commands(code):
                assert main(arguments) == 0, arguments
    for expected_path in [
        "runs/quickstart/metrics.json",
        "runs/search-best/metrics.json",
        "serving/headhunter/1",
        "answers.csv",
    ]:
        assert (tmp_path / expected_path).exists()


def test_flag_reference_matches_settings():
    assert (ROOT / "docs/flags.md").read_text() == format_reference() + "\n"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target_file = page.parent / target if target else page
        assert target_file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", target_file.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-")) for heading in headings]
