"""Address parsing and connection failures, which need neither a model nor TensorFlow."""

import socket
import socketserver
import threading

import pytest

from headhunter_tf.errors import HeadhunterError
from headhunter_tf.inference.client import transport
from headhunter_tf.inference.client.remote import RemotePredictor

INPUTS = {"text": ["milk"]}


@pytest.fixture(autouse=True)
def disable_proxy_and_shorten_backoff(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(transport, "INITIAL_BACKOFF_SECONDS", 0.05)  # Near 1 ms gRPC can hang: grpc/grpc#41036.


@pytest.mark.parametrize("address", ["", "host", "host:port", "host:8501/v1", "ftp://host:21", "http://", "[::1"])
def test_malformed_address_is_rejected_before_connecting(address):
    with pytest.raises(HeadhunterError, match="is not a valid server address"):
        RemotePredictor(address, output_names=["label"])


@pytest.mark.parametrize("prefix", ["", "http://", "http://me:secret@"])
def test_unreachable_server_is_reported_without_password(prefix):
    with socket.socket() as reserved_socket:
        reserved_socket.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{reserved_socket.getsockname()[1]}"
        with pytest.raises(HeadhunterError, match=f"{host} is unavailable.*Connection refused") as raised:
            RemotePredictor(prefix + host, output_names=["label"])(INPUTS)
    assert "secret" not in str(raised.value)


def test_dropped_rest_connection_is_retried():
    connections = []
    # The handler returns without responding, which closes the connection.
    with socketserver.TCPServer(("127.0.0.1", 0), lambda connection, *_: connections.append(connection)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        with pytest.raises(HeadhunterError, match="is unavailable after 5 attempts"):
            RemotePredictor(f"http://127.0.0.1:{server.server_address[1]}", output_names=["label"])(INPUTS)
        server.shutdown()
    assert len(connections) == 5
