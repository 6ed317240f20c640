"""The interface and errors shared by the gRPC and REST transports."""

import enum
import re
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

DEFAULT_SIGNATURE_NAME = "serving_default"
ADDRESS_HINT = "Use HOST:8500 for gRPC, grpcs://HOST:PORT for gRPC with TLS, or http://HOST:8501 for REST."
# Only an unavailable server is retried: retrying after a timeout would add to its load.
MAX_ATTEMPTS = 5  # Also the most that gRPC allows by default.
INITIAL_BACKOFF_SECONDS = 0.25
# TF Serving has no status code for it.
_MISSING_SIGNATURE = re.compile(r"Serving signature (key|name).* not found")


class ErrorCode(enum.Enum):
    """Each value is a (cause, hint) pair for the error message. `cause` is a format string."""

    UNAVAILABLE = (
        f"is unavailable after {MAX_ATTEMPTS} attempts",
        f"Check that TF Serving is running there. {ADDRESS_HINT}",
    )
    WRONG_PROTOCOL = "uses a different protocol on that port", ADDRESS_HINT
    TLS_FAILED = "failed the TLS handshake", "Check that the port uses TLS, and that its certificate is trusted."
    MODEL_NOT_FOUND = (
        "serves no model named {model_name!r}",
        "Check the name in the server's models.config, and that the model has finished loading.",
    )
    TIMEOUT = "exceeded the timeout of {timeout:g} s, or its own", "Increase the timeout, or the server's capacity."
    SIGNATURE_NOT_FOUND = (
        "has no signature {signature_name!r} in its model {model_name!r}",
        "Pass the same --retrieval, --embedding_model and --reranker as to `headhunter export`.",
    )
    REQUEST_FAILED = "failed the request", None


class TransportError(Exception):
    def __init__(self, code: ErrorCode, detail: str) -> None:
        super().__init__(detail)
        is_signature_error = code is ErrorCode.REQUEST_FAILED and _MISSING_SIGNATURE.search(detail)
        self.code = ErrorCode.SIGNATURE_NOT_FOUND if is_signature_error else code


class Transport(Protocol):
    def predict(self, signature_name: str, inputs: Mapping[str, Sequence[str]]) -> Any:
        """Sends one request, with retries, and returns its outputs as Python values. Raises `TransportError`."""

    def close(self) -> None: ...
