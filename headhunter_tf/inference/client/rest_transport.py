"""TF Serving's REST API, in its columnar format."""

import http.client
import json
import ssl
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import quote

import requests
import urllib3

from headhunter_tf.inference.client import transport
from headhunter_tf.inference.client.transport import ErrorCode, TransportError

_RETRYABLE_STATUSES = (429, 502, 503)
_ERROR_CODES = {404: ErrorCode.MODEL_NOT_FOUND, 504: ErrorCode.TIMEOUT}
_ERROR_CODES |= dict.fromkeys(_RETRYABLE_STATUSES, ErrorCode.UNAVAILABLE)


class _RetryIfUnavailable(urllib3.Retry):
    """`Retry` alone cannot retry a dropped connection without also retrying a timeout."""

    def increment(self, *args: Any, **kwargs: Any) -> Any:
        error = kwargs.get("error")
        is_permanent = error and _convert_error(error).code is not ErrorCode.UNAVAILABLE
        return urllib3.Retry.increment(self.new(total=0) if is_permanent else self, *args, **kwargs)


class RestTransport:
    def __init__(self, base_url: str, model_name: str, timeout: float) -> None:
        self._url = f"{base_url.rstrip('/')}/v1/models/{quote(model_name, safe='')}:predict"
        self._timeout = timeout
        retry = _RetryIfUnavailable(
            total=transport.MAX_ATTEMPTS - 1,
            allowed_methods=["POST"],
            status_forcelist=_RETRYABLE_STATUSES,
            backoff_factor=transport.INITIAL_BACKOFF_SECONDS,
            backoff_jitter=transport.INITIAL_BACKOFF_SECONDS,
            raise_on_status=False,
            respect_retry_after_header=False,
        )
        self._session = requests.Session()
        self._session.headers["Content-Type"] = "application/json"
        for scheme in ("http://", "https://"):
            self._session.mount(scheme, requests.adapters.HTTPAdapter(max_retries=retry))

    def predict(self, signature_name: str, inputs: Mapping[str, Sequence[str]]) -> Any:
        body = json.dumps({"signature_name": signature_name, "inputs": inputs}, ensure_ascii=False)
        try:
            response = self._session.post(self._url, body.encode(errors="replace"), timeout=self._timeout)
        except requests.RequestException as error:
            raise _convert_error(error) from error
        try:
            content = dict(response.json())
        except (TypeError, ValueError):
            content = {}
        if not response.ok:
            detail = content.get("error") or f"HTTP {response.status_code} {response.reason}"
            raise TransportError(_ERROR_CODES.get(response.status_code, ErrorCode.REQUEST_FAILED), str(detail))
        return content.get("outputs")

    def close(self) -> None:
        self._session.close()


def _convert_error(error: BaseException) -> TransportError:
    # requests and urllib3 wrap the original exception, either by chaining or as an argument.
    while wrapped := [inner for inner in (error.__cause__, *error.args) if isinstance(inner, BaseException)]:
        error = wrapped[0]
    if isinstance(error, ssl.SSLError):
        return TransportError(ErrorCode.TLS_FAILED, str(error))
    if isinstance(error, TimeoutError):
        return TransportError(ErrorCode.TIMEOUT, str(error))
    # Before BadStatusLine, because RemoteDisconnected is an instance of both.
    if isinstance(error, OSError) and not isinstance(error, requests.RequestException):
        return TransportError(ErrorCode.UNAVAILABLE, str(error))
    if isinstance(error, http.client.BadStatusLine):
        return TransportError(ErrorCode.WRONG_PROTOCOL, "its response is not HTTP/1")
    return TransportError(ErrorCode.REQUEST_FAILED, str(error))
