"""The ASGI application: access checks, dispatch, error responses and request metrics."""

import time

from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from headhunter_tf.server.errors import RequestError
from headhunter_tf.server.logs import log_stack_trace
from headhunter_tf.server.routes import Endpoint, Routes
from headhunter_tf.server.security import RESPONSE_HEADERS, AccessPolicy
from headhunter_tf.server.service import Service

_CLIENT_CLOSED_STATUS = 499  # nginx's code. It appears only in the metrics.
_HEADERS_BY_STATUS = {401: {"www-authenticate": "Bearer"}, 429: {"retry-after": "1"}, 503: {"retry-after": "5"}}


class Application:
    def __init__(self, service: Service) -> None:
        self._metrics = service.metrics
        self._policy = AccessPolicy(service.settings)
        self._endpoints = Routes(service, self._policy).endpoints

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start_time, endpoint = time.monotonic(), self._endpoints.get(scope["path"])
        try:
            response = await self._dispatch_request(Request(scope, receive), endpoint)
        except RequestError as error:
            response = _create_error_response(error.status, str(error))
        except ClientDisconnect:
            response = Response(status_code=_CLIENT_CLOSED_STATUS)
        except Exception as error:
            log_stack_trace(error)
            response = _create_error_response(500, "internal error; see the server's log")
        response.headers.update(RESPONSE_HEADERS)
        route = endpoint.operation.path if endpoint else "other"
        self._metrics.record_request(route, response.status_code, time.monotonic() - start_time)
        await response(scope, receive, send)

    async def _dispatch_request(self, request: Request, endpoint: Endpoint | None) -> Response:
        self._policy.check_source(request.headers)
        if endpoint is None:
            raise RequestError(404, "there is no such route; see /docs")
        operation = endpoint.operation
        if operation.method != ("GET" if request.method == "HEAD" else request.method):
            response = _create_error_response(405, f"{operation.path} accepts only {operation.method}")
            response.headers["allow"] = operation.method
            return response
        if not (operation.is_public or self._policy.is_authorized(request.headers)):
            raise RequestError(401, "the API key is missing or wrong; send it as `Authorization: Bearer KEY`")
        return await endpoint.handler(request)


def _create_error_response(status: int, message: str) -> Response:
    return JSONResponse({"error": message}, status, _HEADERS_BY_STATUS.get(status))
