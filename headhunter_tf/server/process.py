"""Starts the server, and stops it on a signal."""

import contextlib
import signal
import socket
import threading
from collections.abc import Iterator
from types import FrameType

import uvicorn
from absl import logging

from headhunter_tf.config.http_server import ServeSettings
from headhunter_tf.errors import HeadhunterError
from headhunter_tf.server.app import Application
from headhunter_tf.server.service import Service


class _Termination(BaseException):
    """Raised in the main thread by SIGTERM."""


def run_server(settings: ServeSettings) -> None:
    """Serves until SIGTERM or SIGINT, and then finishes the requests in flight. It must run in the main thread."""
    service = Service(settings)
    with contextlib.suppress(_Termination), contextlib.ExitStack() as stack:
        stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, _raise_termination))
        url = stack.enter_context(start_listening(service))
        logging.info("Listening on %s; loading the model", url)
        service.load_model()
        logging.info("Ready on %s", url)
        while True:
            signal.pause()


def _raise_termination(signal_number: int, frame: FrameType | None) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # A supervisor can send it again while requests are finishing.
    raise _Termination


@contextlib.contextmanager
def start_listening(service: Service) -> Iterator[str]:
    """Serves in a background thread, and yields the URL. On exit, finishes the requests and closes `service`."""
    config = uvicorn.Config(
        Application(service),
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,  # A URL can contain a question.
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=75,  # Longer than the usual 60 s of a load balancer, which must close first.
    )
    server = uvicorn.Server(config)
    with contextlib.closing(service), _create_socket(service.settings.host, service.settings.port) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        host, port = listener.getsockname()[:2]
        thread.start()
        try:
            yield f"http://{f'[{host}]' if ':' in host else host}:{port}"
        finally:
            server.should_exit = True
            thread.join()


def _create_socket(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        hint = "Choose another --port or --host."
        raise HeadhunterError(f"cannot listen on port {port} of {host}: {error.strerror}", hint=hint) from error
    # Connections inherit it. Otherwise a response's body waits 40 ms for the delayed ACK of its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
