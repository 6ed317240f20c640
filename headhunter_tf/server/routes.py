"""The routes and their handlers."""

import asyncio
import dataclasses
import os
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NamedTuple

import prometheus_client
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, JSONResponse, Response

from headhunter_tf.reports.formatter import AnswerFormatter, Provenance
from headhunter_tf.reports.page import render_report_page
from headhunter_tf.server import pages, schemas
from headhunter_tf.server.batching import MAX_BATCH_SIZE
from headhunter_tf.server.bodies import convert_to_question, read_body, read_json_body
from headhunter_tf.server.errors import RequestError
from headhunter_tf.server.openapi import Operation, create_openapi_document
from headhunter_tf.server.quiz_files import read_quiz
from headhunter_tf.server.security import AccessPolicy
from headhunter_tf.server.service import Service
from headhunter_tf.tasks.mixed_formatting import get_formatter
from headhunter_tf.tasks.registry import get_task_for_answer

_REPORT_CHUNK_SIZE = MAX_BATCH_SIZE // 4  # Small, so that other requests wait for one chunk at most.
_REPORT_PARAMETERS = {
    "format": "The file's extension, such as csv, xlsx, gift or jsonl.gz. Default: txt, which detects text formats.",
    "column": "FIELD=NAME, like the flag --column. Repeatable.",
}


class Endpoint(NamedTuple):
    operation: Operation
    handler: Callable[[Request], Awaitable[Response]]


class Routes:
    def __init__(self, service: Service, policy: AccessPolicy) -> None:
        self._service, self._policy = service, policy
        self._report_lock = asyncio.Lock()
        handlers = {
            Operation(
                "POST", "/v1/ask", "Answer one question.", schemas.AskRequest, schemas.Answer
            ): self._ask_question,
            Operation(
                "POST",
                "/v1/ask/batch",
                f"Answer up to {schemas.MAX_BATCH_QUESTIONS} questions.",
                schemas.BatchRequest,
                schemas.BatchResponse,
            ): self._ask_batch,
            Operation(
                "POST",
                "/v1/report",
                "Answer the file of questions in the body, and return the HTML report.",
                "application/octet-stream",
                "text/html",
                parameters=tuple(_REPORT_PARAMETERS.items()),
            ): self._create_report,
            Operation("GET", "/metrics", "Prometheus metrics.", response="text/plain"): self._get_metrics,
            Operation(
                "GET", "/healthz", "The health report: 200 once the model is ready, and 503 before.", is_public=True
            ): self._get_health,
            Operation(
                "GET", "/readyz", "Like /healthz, but also 503 while the model or index fails.", is_public=True
            ): self._get_readiness,
            Operation("GET", "/livez", "200 whenever the process responds.", is_public=True): self._get_liveness,
            Operation("GET", "/", is_public=True): self._get_ask_page,
            Operation("POST", "/page/answer"): self._get_card_data,
            Operation("GET", "/docs", is_public=True): self._get_api_page,
            Operation("GET", "/openapi.json", is_public=True): self._get_openapi_document,
        }
        self.endpoints = {operation.path: Endpoint(operation, handler) for operation, handler in handlers.items()}
        self._openapi_document = create_openapi_document(list(handlers), policy.requires_api_key)

    async def _ask_question(self, request: Request) -> Response:
        return JSONResponse((await self._answer_body(request)).to_json())

    async def _get_card_data(self, request: Request) -> Response:
        """Returns one answer as the report's data, which the page renders with the report's script."""
        answers = [await self._answer_body(request)]
        return JSONResponse(_get_formatter(answers).build_report_data(answers))

    async def _ask_batch(self, request: Request) -> Response:
        model, bodies = self._service.get_model(), (await read_json_body(request, schemas.BatchRequest)).questions
        if len(bodies) > (limit := min(schemas.MAX_BATCH_QUESTIONS, self._service.settings.max_queue)):
            raise RequestError(413, f"`questions` has {len(bodies):,} entries, and the limit is {limit}")
        questions = [convert_to_question(body, model, index) for index, body in enumerate(bodies)]
        answers = await self._wait_for_answers(request, questions)
        return JSONResponse({"answers": [answer.to_json() for answer in answers]})

    async def _create_report(self, request: Request) -> Response:
        model, parameters, content = self._service.get_model(), request.query_params, await read_body(request)
        if self._report_lock.locked():
            raise RequestError(429, "another report is in progress")
        async with self._report_lock:
            file_format, columns = parameters.get("format", "txt"), parameters.getlist("column")
            questions = await asyncio.to_thread(read_quiz, model, content, file_format, columns)
            answers: list[Any] = []
            # With one report at a time, its chunk bounds the excess over the queue limit.
            for start in range(0, len(questions), _REPORT_CHUNK_SIZE):
                chunk = questions[start : start + _REPORT_CHUNK_SIZE]
                answers += map(_remove_directories, await self._wait_for_answers(request, chunk, enforce_limit=False))
            return HTMLResponse(await asyncio.to_thread(render_report_page, answers, _get_formatter(answers)))

    async def _get_metrics(self, request: Request) -> Response:
        content = prometheus_client.generate_latest(self._service.metrics.registry)
        return Response(content, media_type=prometheus_client.CONTENT_TYPE_LATEST)

    async def _get_health(self, request: Request) -> Response:
        return self._create_health_response(request, self._service.is_loaded)

    async def _get_readiness(self, request: Request) -> Response:
        return self._create_health_response(request, self._service.is_ready)

    async def _get_liveness(self, request: Request) -> Response:
        return JSONResponse({"status": "ok"})

    async def _get_ask_page(self, request: Request) -> Response:
        return HTMLResponse(pages.render_ask_page(self._policy.requires_api_key))

    async def _get_api_page(self, request: Request) -> Response:
        return HTMLResponse(pages.render_api_page(self._openapi_document))

    async def _get_openapi_document(self, request: Request) -> Response:
        return JSONResponse(self._openapi_document)

    def _create_health_response(self, request: Request, is_ok: bool) -> Response:
        report = self._service.get_health_report()
        is_authorized = self._policy.is_authorized(request.headers)
        return JSONResponse(report if is_authorized else {"status": report["status"]}, 200 if is_ok else 503)

    async def _answer_body(self, request: Request) -> Any:
        model, body = self._service.get_model(), await read_json_body(request, schemas.AskRequest)
        return (await self._wait_for_answers(request, [convert_to_question(body, model)]))[0]

    async def _wait_for_answers(
        self, request: Request, questions: Sequence[Any], *, enforce_limit: bool = True
    ) -> list[Any]:
        """Cancels the queued `questions` if the client disconnects, so that abandoned requests add no load."""
        futures = self._service.submit_questions(questions, enforce_limit=enforce_limit)
        results: asyncio.Future[Any] = asyncio.gather(*map(asyncio.wrap_future, futures), return_exceptions=True)
        disconnection = asyncio.ensure_future(request.receive())  # After the body, the only message is a disconnection.
        await asyncio.wait([results, disconnection], return_when=asyncio.FIRST_COMPLETED)
        disconnection.cancel()
        if not results.done():
            for future in futures:
                future.cancel()
            raise ClientDisconnect
        for result in results.result():
            if isinstance(result, BaseException):
                raise result
        return results.result()


def _get_formatter(answers: Sequence[Any]) -> AnswerFormatter:
    return get_formatter(map(get_task_for_answer, answers))


def _remove_directories(answer: Any) -> Any:
    """Keeps only the last component of the model's and the corpus's paths, which the report shows."""
    model, *corpus = (
        os.path.basename(path.rstrip("/")) for path in (answer.provenance.model, *answer.provenance.corpus)
    )
    return dataclasses.replace(answer, provenance=Provenance(model, tuple(corpus)))
