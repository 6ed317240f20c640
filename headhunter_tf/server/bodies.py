"""Reads and validates request bodies."""

import asyncio
import dataclasses
from typing import Any, TypeVar

import msgspec
from starlette.requests import Request

from headhunter_tf.api import Headhunter
from headhunter_tf.errors import HeadhunterError
from headhunter_tf.server.errors import RequestError
from headhunter_tf.server.schemas import AskRequest
from headhunter_tf.tasks.router import create_question

MAX_BODY_BYTES = 4 << 20
BODY_TIMEOUT_SECONDS = 30

_Body = TypeVar("_Body")


async def read_body(request: Request) -> bytes:
    _check_body_size(int(request.headers.get("content-length", 0)))
    body = bytearray()
    try:
        async with asyncio.timeout(BODY_TIMEOUT_SECONDS):
            async for chunk in request.stream():
                body += chunk
                _check_body_size(len(body))
    except TimeoutError:
        raise RequestError(408, f"the body did not arrive within {BODY_TIMEOUT_SECONDS} s") from None
    return bytes(body)


def _check_body_size(byte_count: int) -> None:
    if byte_count > MAX_BODY_BYTES:
        raise RequestError(413, f"the body exceeds the limit of {MAX_BODY_BYTES >> 20} MiB")


async def read_json_body(request: Request, body_class: type[_Body]) -> _Body:
    """Ignores the Content-Type header, which `curl -d` does not set to JSON."""
    try:
        return msgspec.json.decode((await read_body(request)).decode("utf-8-sig"), type=body_class)
    except msgspec.ValidationError as error:
        raise RequestError(422, f"{error!s:.300}") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise RequestError(400, f"the body is not JSON in UTF-8: {error}") from None


def convert_to_question(body: AskRequest, model: Headhunter, batch_index: int | None = None) -> Any:
    """Returns the validated question, stripped and numbered as `predict` would read it from a file."""
    options, context = [option.strip() for option in body.options or ()], (body.context or "").strip()
    try:
        (question,) = model.read_questions([create_question(body.question.strip(), options, context)])
    except HeadhunterError as error:
        location = "" if batch_index is None else f" - at `$.questions[{batch_index}]`"
        raise RequestError(422, error.cause + location) from None
    return dataclasses.replace(question, id=f"row-{(batch_index or 0) + 1}")
