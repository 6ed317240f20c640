import dataclasses
import os
import shutil

import huggingface_hub.constants  # noqa: F401  It reads HF_HUB_CACHE before `tiny_default_embedder` sets it.
import pytest

import headhunter_tf
from headhunter_tf import runtime
from headhunter_tf.config.common import DEFAULT_EMBEDDING_MODEL
from headhunter_tf.inference import retrieval_models
from headhunter_tf.modeling import pretrained
from tests.support import CONVERGENCE_FLAGS, create_train_flags, write_dataset, write_sentence_encoder

runtime.configure_tensorflow()


def pytest_itemcollected(item):
    if "trained_run" in item.fixturenames:
        item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session", autouse=True)
def isolated_cache(tmp_path_factory):
    os.environ["HEADHUNTER_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session", autouse=True)
def tiny_default_embedder(tmp_path_factory):
    """Replaces the default embedding model with a tiny one: here by a patch, and in child processes by their cache."""
    hub_cache, revision = tmp_path_factory.mktemp("hub"), pretrained._PINNED_REVISIONS[DEFAULT_EMBEDDING_MODEL]
    repository = hub_cache / f"models--{DEFAULT_EMBEDDING_MODEL.replace('/', '--')}"
    directory = write_sentence_encoder(repository / "snapshots" / revision)

    def load_checkpoint(name):
        checkpoint = pretrained.load_pretrained_checkpoint(directory if name == DEFAULT_EMBEDDING_MODEL else name)
        return dataclasses.replace(checkpoint, name=name)

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HUB_CACHE", str(hub_cache))
        patch.setattr(retrieval_models, "load_pretrained_checkpoint", load_checkpoint)
        yield


@pytest.fixture(scope="session")
def dataset_directory(tmp_path_factory):
    """A directory with the synthetic train.csv, dev.csv and facts.txt."""
    return write_dataset(tmp_path_factory.mktemp("dataset"))


@pytest.fixture(scope="session")
def trained_run(dataset_directory, tmp_path_factory):
    """The directory of a converged run of the default model. Tests that modify it must use `trained_run_copy`."""
    flags = create_train_flags(dataset_directory, tmp_path_factory.mktemp("runs"), **CONVERGENCE_FLAGS)
    return headhunter_tf.train(**flags)["model"]


@pytest.fixture
def trained_run_copy(trained_run, tmp_path):
    return str(shutil.copytree(trained_run, tmp_path / "copy"))


@pytest.fixture
def run_cli(capsys):
    """A function that runs a command in this process, asserts that it succeeds, and returns its standard output."""
    from headhunter_tf.cli.main import main

    def run_command(*arguments):
        assert main(list(map(str, arguments))) == 0, capsys.readouterr().err
        return capsys.readouterr().out

    return run_command


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium")
    if chromium is None:
        pytest.skip("needs chromium on PATH")
    playwright.expect.set_options(timeout=60_000)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])
