import contextlib

import pytest

from headhunter_tf.config.http_server import API_KEY_VARIABLE, ServeSettings
from headhunter_tf.server import service as service_module
from headhunter_tf.server.process import start_listening
from headhunter_tf.server.service import Service
from tests.server.support import Client, FakeModel
from tests.support import CHECKPOINTS


@pytest.fixture
def start_server(monkeypatch):
    """A function that serves on a free loopback port in this process, and returns a `Client`."""
    monkeypatch.delenv(API_KEY_VARIABLE, raising=False)
    monkeypatch.setattr(service_module, "PROBE_INTERVAL_SECONDS", 0.05)
    with contextlib.ExitStack() as stack:

        def start_service(*, should_load=True, **flags):
            service = Service(ServeSettings.from_flags(port=0, **flags))
            client = Client(stack.enter_context(start_listening(service)), service)
            if should_load:
                service.load_model()
            return client

        yield start_service


@pytest.fixture
def start_fake_server(start_server, monkeypatch, tmp_path):
    """Like `start_server`, with a `FakeModel`."""
    monkeypatch.setattr(service_module, "Headhunter", FakeModel)
    monkeypatch.setattr(FakeModel, "instances", [])
    (corpus := tmp_path / "docs").mkdir()
    (corpus / "kitchen.md").write_text("Milk is kept in the fridge.\n")
    defaults = {"model": CHECKPOINTS / "t5", "corpus": corpus, "retrieval": "bm25"}
    yield lambda **flags: start_server(**defaults | flags)
    for model in FakeModel.instances:
        model.is_unblocked.set()


@pytest.fixture
def client(start_fake_server):
    return start_fake_server()
