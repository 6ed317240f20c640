"""Runs an exported signature on TF Serving."""

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import urlsplit

from headhunter_tf.errors import HeadhunterError
from headhunter_tf.inference.client.transport import ADDRESS_HINT, DEFAULT_SIGNATURE_NAME, Transport, TransportError

# `max_batch_size` in export/batching.config: the server rejects a larger request.
MAX_REQUEST_QUESTIONS = 32
# Of input text. It keeps a request under the default limits of nginx (1 MB) and gRPC (4 MB).
MAX_REQUEST_BYTES = 900_000


class RemotePredictor:
    """A thread-safe TF Serving client for any signature whose inputs are one string per question.

    `server` is `host:8500` for gRPC, `grpcs://host:port` for gRPC with TLS, or `http(s)://host:8501` for REST.
    `timeout` is in seconds; it covers all attempts at a request over gRPC, and each attempt over REST.
    """

    def __init__(
        self,
        server: str,
        *,
        model_name: str = "headhunter",
        timeout: float = 60.0,
        output_names: Sequence[str],
        signature_name: str = DEFAULT_SIGNATURE_NAME,
    ) -> None:
        if not timeout > 0:
            raise HeadhunterError(f"timeout must be greater than 0 seconds, not {timeout}")
        self._model_name = model_name
        self._signature_name = signature_name
        self._timeout = timeout
        self._output_names = output_names
        self._transport = _create_transport(server, model_name, timeout)
        self._server = _remove_credentials(server)

    def __call__(self, inputs: Mapping[str, Sequence[str]]) -> dict[str, list[Any]]:
        """Returns one row per question for each output, which must include `output_names`. Rows keep their padding."""
        outputs: dict[str, list[Any]] = {name: [] for name in self._output_names}
        for batch in _split_into_batches(inputs):
            columns = dict(zip(inputs, zip(*batch, strict=True), strict=True))
            try:
                response = self._transport.predict(self._signature_name, columns)
            except TransportError as error:
                template, hint = error.code.value
                cause = template.format(
                    model_name=self._model_name, timeout=self._timeout, signature_name=self._signature_name
                )
                raise HeadhunterError(f"the server {self._server} {cause} ({str(error).strip()})", hint=hint) from error
            response = response if isinstance(response, dict) else {}
            for name in dict.fromkeys([*outputs, *response]):
                rows = response.get(name)
                if not isinstance(rows, list) or len(rows) != len(batch):
                    raise HeadhunterError(
                        f"the response of {self._server} has no {name} for each question",
                        hint=f"Check that its model {self._model_name!r} came from `headhunter export`.",
                    )
                outputs.setdefault(name, []).extend(rows)
        return outputs

    def close(self) -> None:
        """Closes the connections without waiting for garbage collection."""
        self._transport.close()


def _create_transport(server: str, model_name: str, timeout: float) -> Transport:
    """Imports only the library that the scheme of `server` needs. The transport connects on first use."""
    url = None
    with contextlib.suppress(ValueError):
        parsed_url = urlsplit(server if "://" in server else f"grpc://{server}")
        if parsed_url.hostname and parsed_url.port != 0:  # Reading an invalid port raises ValueError.
            url = parsed_url
    if url and url.scheme in ("http", "https"):
        from headhunter_tf.inference.client.rest_transport import RestTransport

        return RestTransport(server, model_name, timeout)
    if url and url.scheme in ("grpc", "grpcs") and url.port and not url.path.strip("/"):
        from headhunter_tf.inference.client.grpc_transport import GrpcTransport

        return GrpcTransport(url.netloc, model_name, timeout, use_tls=url.scheme == "grpcs")
    raise HeadhunterError(f"{_remove_credentials(server)!r} is not a valid server address", hint=ADDRESS_HINT)


def _remove_credentials(server: str) -> str:
    return re.sub(r"(?<=://)[^/]*@", "", server)


def _split_into_batches(inputs: Mapping[str, Sequence[str]]) -> Iterator[list[tuple[str, ...]]]:
    """Yields the rows of `inputs` in order. A row larger than `MAX_REQUEST_BYTES` is a batch of its own."""
    batch: list[tuple[str, ...]] = []
    batch_bytes = 0
    for row in zip(*inputs.values(), strict=True):
        row_bytes = sum(len(text.encode(errors="replace")) for text in row)
        if len(batch) == MAX_REQUEST_QUESTIONS or (batch and batch_bytes + row_bytes > MAX_REQUEST_BYTES):
            yield batch
            batch, batch_bytes = [], 0
        batch.append(row)
        batch_bytes += row_bytes
    if batch:
        yield batch
