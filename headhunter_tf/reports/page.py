"""Writes answers as a self-contained HTML page."""

import base64
import datetime
import gzip
import json
from collections.abc import Sequence
from importlib import resources
from string import Template
from typing import Any

from headhunter_tf.reports.formatter import AnswerFormatter
from headhunter_tf.storage import paths


def write_report_page(answers: Sequence[Any], formatter: AnswerFormatter, path: str) -> None:
    paths.write_bytes(path, render_report_page(answers, formatter).encode())


def render_report_page(answers: Sequence[Any], formatter: AnswerFormatter) -> str:
    """Returns the HTML with the provenance and metrics of `answers`, and each question with its evidence."""
    provenances = dict.fromkeys(answer.provenance for answer in answers)
    header = {
        "models": [*dict.fromkeys(provenance.model for provenance in provenances if provenance.model)],
        "corpora": [*dict.fromkeys(corpus for provenance in provenances for corpus in provenance.corpus)],
        "date": datetime.date.today().isoformat(),
    }
    report_json = json.dumps(header | formatter.build_report_data(answers), separators=(",", ":"))
    # gzip keeps large reports small; base64 prevents user text from closing the <script> element.
    payload = base64.b64encode(gzip.compress(report_json.encode(), compresslevel=4, mtime=0)).decode()
    html, css, *scripts = map(read_report_asset, ("page.html", "page.css", "cards.js", "page.js"))
    return Template(html).substitute(style=css, script="".join(scripts), report=payload)


def read_report_asset(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text("utf-8")


def round_for_report(value: float | None) -> float | None:
    """Rounds `value` to 3 significant digits, to reduce the size of the page."""
    return None if value is None else float(f"{value:.3g}")
