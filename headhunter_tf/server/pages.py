"""Renders the question page and the API reference. Both are self-contained."""

import functools
import html
from collections.abc import Iterator
from importlib import resources
from string import Template
from typing import Any

from headhunter_tf.reports.page import read_report_asset


def _read_asset(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text("utf-8")


def _read_styles() -> str:
    return read_report_asset("page.css") + _read_asset("pages.css")


@functools.cache
def render_ask_page(requires_api_key: bool) -> str:
    return Template(_read_asset("ask.html")).substitute(
        style=_read_styles(),
        script=read_report_asset("cards.js") + _read_asset("ask.js"),
        api_key_attribute="" if requires_api_key else "hidden",
    )


def render_api_page(document: dict[str, Any]) -> str:
    """Renders the OpenAPI `document`."""
    sections = [
        _render_section(f"{method.upper()} {path}", operation["summary"], dict(_iter_operation_fields(operation)))
        for path, operations in document["paths"].items()
        for method, operation in operations.items()
    ]
    for name, schema in document["components"]["schemas"].items():
        fields = {
            field + ("" if field in schema["required"] else " (optional)"): _describe_schema(field_schema)
            for field, field_schema in schema["properties"].items()
        }
        sections.append(_render_section(name, schema["description"], fields))
    return Template(_read_asset("api.html")).substitute(style=_read_styles(), sections="\n".join(sections))


def _iter_operation_fields(operation: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for parameter in operation.get("parameters", ()):
        yield f"?{parameter['name']}", parameter["description"]
    for label, body in {"Request": operation.get("requestBody"), "Response": operation["responses"]["200"]}.items():
        for media_type, content in body["content"].items() if body else ():
            yield label, _describe_schema(content["schema"]) if content else media_type


def _describe_schema(schema: dict[str, Any]) -> str:
    """Returns the type, limits and description of a JSON schema."""
    if "anyOf" in schema:
        text = " or ".join(map(_describe_schema, schema["anyOf"]))
    elif "items" in schema:
        text = f"[{_describe_schema(schema['items'])}]"
    else:
        text = schema.get("type") or schema["$ref"].rpartition("/")[2]
    text += "".join(f" ({key} {schema[key]:,})" for key in ("maxLength", "maxItems") if key in schema)
    return f"{text}. {schema['description']}" if "description" in schema else text


def _render_section(title: str, summary: str, fields: dict[str, str]) -> str:
    rows = "".join(f"<dt>{html.escape(name)}</dt><dd>{html.escape(text)}</dd>" for name, text in fields.items())
    return f"<article><h2>{html.escape(title)}</h2><p>{html.escape(summary)}</p><dl>{rows}</dl></article>"
