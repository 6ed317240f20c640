"""TF Serving's gRPC API."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import grpc
import numpy as np

from headhunter_tf.inference.client import messages, transport
from headhunter_tf.inference.client.transport import ErrorCode, TransportError

_SERVICE = "tensorflow.serving.PredictionService"
_ERROR_CODES = {
    grpc.StatusCode.UNAVAILABLE: ErrorCode.UNAVAILABLE,
    grpc.StatusCode.RESOURCE_EXHAUSTED: ErrorCode.UNAVAILABLE,
    grpc.StatusCode.NOT_FOUND: ErrorCode.MODEL_NOT_FOUND,
    grpc.StatusCode.DEADLINE_EXCEEDED: ErrorCode.TIMEOUT,
    grpc.StatusCode.UNIMPLEMENTED: ErrorCode.WRONG_PROTOCOL,
}
# gRPC reports every connection failure as UNAVAILABLE. Only the message identifies the permanent ones.
_PERMANENT_ERROR_PATTERNS = {
    ErrorCode.WRONG_PROTOCOL: re.compile(r"http1\.x server|Failed parsing HTTP/2|Expected SETTINGS frame"),
    ErrorCode.TLS_FAILED: re.compile(r"(ssl|tls) handshake failed|peer certificate", re.IGNORECASE),
}


class GrpcTransport:
    def __init__(self, address: str, model_name: str, timeout: float, *, use_tls: bool) -> None:
        self._model_name = model_name
        self._timeout = timeout
        if use_tls:
            self._channel = grpc.secure_channel(address, grpc.ssl_channel_credentials(), _create_channel_options())
        else:
            self._channel = grpc.insecure_channel(address, _create_channel_options())
        self._predict = self._channel.unary_unary(
            f"/{_SERVICE}/Predict", messages.PredictRequest.SerializeToString, messages.PredictResponse.FromString
        )

    def predict(self, signature_name: str, inputs: Mapping[str, Sequence[str]]) -> Any:
        request = messages.PredictRequest(model_spec={"name": self._model_name, "signature_name": signature_name})
        for name, texts in inputs.items():
            tensor = request.inputs.add(key=name).value
            tensor.dtype = messages.DT_STRING
            tensor.tensor_shape.dim.add(size=len(texts))
            tensor.string_val.extend(text.encode(errors="replace") for text in texts)
        try:
            response = self._predict(request, timeout=self._timeout)
        except grpc.RpcError as error:
            raise _convert_error(error) from error
        return {entry.key: _decode_tensor(entry.value) for entry in response.outputs}

    def close(self) -> None:
        self._channel.close()


def _create_channel_options() -> list[tuple[str, int | str]]:
    retry_policy = {
        "maxAttempts": transport.MAX_ATTEMPTS,
        "initialBackoff": f"{transport.INITIAL_BACKOFF_SECONDS}s",
        "maxBackoff": "2s",
        "backoffMultiplier": 2,
        "retryableStatusCodes": [status.name for status, code in _ERROR_CODES.items() if code is ErrorCode.UNAVAILABLE],
    }
    service_config = {"methodConfig": [{"name": [{"service": _SERVICE}], "retryPolicy": retry_policy}]}
    return [
        ("grpc.service_config", json.dumps(service_config)),
        # A request larger than this buffer, by default 256 KiB, is not retried.
        ("grpc.per_rpc_retry_buffer_size", 64 << 20),
        # Attempts fail immediately while the channel waits to reconnect, by default for up to two minutes.
        ("grpc.initial_reconnect_backoff_ms", 200),
        ("grpc.max_reconnect_backoff_ms", 1000),
    ]


def _convert_error(error: grpc.RpcError) -> TransportError:
    detail = error.details() or error.code().name
    code = _ERROR_CODES.get(error.code(), ErrorCode.REQUEST_FAILED)
    if code is ErrorCode.UNAVAILABLE:
        code = next((key for key, pattern in _PERMANENT_ERROR_PATTERNS.items() if pattern.search(detail)), code)
    return TransportError(code, detail.rpartition("last error: ")[2])


def _decode_tensor(tensor: Any) -> Any:
    """Returns `tensor` as nested lists, or None for a dtype that no exported signature uses."""
    if tensor.dtype == messages.DT_STRING:
        return [text.decode(errors="replace") for text in tensor.string_val]
    if tensor.dtype not in (messages.DT_FLOAT, messages.DT_INT32):
        return None
    dtype, values = ("<f4", tensor.float_val) if tensor.dtype == messages.DT_FLOAT else ("<i4", tensor.int_val)
    # A server setting selects between packed bytes and repeated fields.
    array = np.frombuffer(tensor.tensor_content, dtype) if tensor.tensor_content else np.array(values, dtype)
    return array.reshape([dim.size for dim in tensor.tensor_shape.dim]).tolist()
