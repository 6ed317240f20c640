"""HTTP requests to an Elasticsearch or OpenSearch cluster: credentials, TLS, retries and errors."""

import base64
import logging as standard_logging
import os
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from absl import logging

from headhunter_tf.config import cluster_url
from headhunter_tf.config.cluster_url import API_KEY_VARIABLE, CA_FILE_VARIABLE, PASSWORD_VARIABLE, USER_VARIABLE
from headhunter_tf.errors import HeadhunterError
from headhunter_tf.storage.manifest import Json

RETRY_DELAYS_SECONDS = (0.5, 1.0, 2.0, 4.0, 8.0, 16.0)
_RETRYABLE_STATUSES = (429, 502, 503, 504)
_CONNECTION_RETRIES = 2  # Few, so that a mistyped URL is reported quickly.
_TIMEOUT_SECONDS = 120


class Cluster:
    """Sends the environment's credentials only if `url` is `trusted`, that is, passed by the user."""

    def __init__(self, url: str, *, trusted: bool) -> None:
        import elasticsearch

        # The library logs every request, and a traceback for each error that is reported here.
        standard_logging.getLogger("elastic_transport").setLevel(standard_logging.ERROR)
        self.url = cluster_url.normalize_cluster_url(url)
        self._trusted = trusted
        self._headers = {"accept": "application/json", **(_create_authorization_header() if trusted else {})}
        uses_tls = self.url.startswith("https:")
        if "authorization" in self._headers and not uses_tls:
            logging.warning("Credentials are sent to %s unencrypted; use https", self.url)
        ca_file = os.environ.get(CA_FILE_VARIABLE) if uses_tls else None
        if ca_file and not os.path.isfile(ca_file):
            raise HeadhunterError(f"{CA_FILE_VARIABLE} is not a file", file=ca_file)
        options: Json = {"ca_certs": ca_file} if ca_file else {}
        try:
            # The client's API methods reject OpenSearch and older servers; its transport supports all of them.
            self._transport = elasticsearch.Elasticsearch(self.url, **options).transport
        except (OSError, ValueError) as error:
            raise self.create_error(f"the client cannot be created: {error}") from error

    def send_request(self, method: str, path: str, body: Any = None, *, ignored_error: str = "") -> Json | None:
        """Returns the response body, or None if the error type is `ignored_error`. A list `body` is sent as NDJSON."""
        for _ in self._iter_attempts():
            status, response = self._perform_request(method, path, body)
            if status not in _RETRYABLE_STATUSES:
                break
        if status < 300 and isinstance(response, dict):
            return response
        error_type = _get_error(response).get("type", "error")
        if error_type == ignored_error:
            return None
        if status in (401, 403):
            hint = (
                f"Set {API_KEY_VARIABLE}, or {USER_VARIABLE} and {PASSWORD_VARIABLE}, for an account with access to "
                "headhunter-*."
                if self._trusted
                else "This URL comes from the run directory, so no credentials were sent. "
                f"If you trust it, pass --elasticsearch={self.url}."
            )
            # The server's reason is omitted, because it can quote the credentials.
            raise self.create_error(f"access was denied ({status} {error_type})", hint)
        raise self.create_error(f"{method} {path} failed ({status}): {format_error(response)}")

    def send_batch(self, path: str, actions: Sequence[Sequence[Json]], get_items: Callable[[Any], Any]) -> list[Json]:
        """Returns a response item per (header, body) in `actions`. Resends those with a retryable status."""
        items: list[Json] = [{} for _ in actions]
        pending_indices = list(range(len(actions)))
        for _ in self._iter_attempts():
            response = self.send_request("POST", path, [line for index in pending_indices for line in actions[index]])
            try:
                for index, item in zip(pending_indices, get_items(response), strict=True):
                    items[index] = item
            except (KeyError, TypeError, ValueError) as error:
                raise self.create_error(f"the response of {path} does not contain every item") from error
            pending_indices = [index for index in pending_indices if items[index].get("status") in _RETRYABLE_STATUSES]
            if not pending_indices:
                break
        return items

    def create_error(self, cause: str, hint: str | None = None) -> HeadhunterError:
        return HeadhunterError(cause, file=self.url, hint=hint)

    def _iter_attempts(self) -> Iterator[None]:
        """Backs off between attempts. elastic-transport would retry a status without delay, and never an item."""
        yield
        for delay in RETRY_DELAYS_SECONDS:
            logging.warning("%s is unavailable or overloaded; retrying in %g s", self.url, delay)
            time.sleep(delay)
            yield

    def _perform_request(self, method: str, path: str, body: Any) -> tuple[int, Any]:
        import elasticsearch

        content_type = "application/x-ndjson" if isinstance(body, list) else "application/json"
        try:
            metadata, response = self._transport.perform_request(
                method,
                path,
                body=body,
                headers={**self._headers, "content-type": content_type},
                request_timeout=_TIMEOUT_SECONDS,
                max_retries=_CONNECTION_RETRIES,
                retry_on_status=(),
                retry_on_timeout=True,
                retry_backoff_base=RETRY_DELAYS_SECONDS[1],
                retry_backoff_cap=RETRY_DELAYS_SECONDS[-1],
            )
        except elasticsearch.SSLError as error:
            hint = f"For a private certificate authority, set {CA_FILE_VARIABLE} to its certificate."
            raise self.create_error(f"TLS failed: {error.message}", hint) from error
        except elasticsearch.SerializationError:
            raise self.create_error("the response is not JSON, so the server is not a search cluster") from None
        except elasticsearch.TransportError as error:
            hint = "Check that the server is running at this URL."
            raise self.create_error(f"no response: {error.message}", hint) from error
        return metadata.status, response


def format_error(response: Any) -> str:
    """Returns the type and reason of the error in a response body or in one of its items."""
    error = _get_error(response)
    return f"{error.get('type')}: {error.get('reason')}"[:500] if error else "the response is not from a search cluster"


def _get_error(response: Any) -> Json:
    error = response.get("error") if isinstance(response, dict) else None
    return error if isinstance(error, dict) else {}


def _create_authorization_header() -> dict[str, str]:
    if api_key := os.environ.get(API_KEY_VARIABLE, "").strip():
        # The HTTP library would reject such a key with a message that quotes it.
        if not (api_key.isascii() and api_key.isprintable()):
            raise HeadhunterError(f"{API_KEY_VARIABLE} is not an encoded API key: it must be one line of ASCII")
        return {"authorization": f"ApiKey {api_key}"}
    if password := os.environ.get(PASSWORD_VARIABLE):
        credentials = f"{os.environ.get(USER_VARIABLE) or 'elastic'}:{password}"
        return {"authorization": f"Basic {base64.b64encode(os.fsencode(credentials)).decode()}"}
    return {}
