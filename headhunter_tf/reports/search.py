"""Formats the trials of a hyperparameter search as a table and a plot."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from headhunter_tf.storage import paths

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MAX_SUBPLOT_COLUMNS = 3
_MAX_TICK_COUNT = 8
_MAX_SCORES = {"accuracy": 1, "f1": 100}
_SCORE_FORMATS = {"accuracy": ".4f", "f1": ".2f"}


@dataclass(frozen=True)
class Trial:
    id: str
    values: dict[str, float | int]
    """Hyperparameter values by name."""
    score: float | None
    """The dev metric: accuracy from 0 to 1, or F1 from 0 to 100. None if the trial failed."""
    epochs: float | None = None
    """The number of training epochs, if the tuner varies it."""


def format_trial_table(trials: Iterable[Trial], metric_name: str) -> str:
    """Returns an aligned table without a trailing newline, by descending score and with failed trials last."""
    ranked, score_format = _sort_by_score(trials), _SCORE_FORMATS[metric_name]
    columns = [
        ["trial", *(trial.id for trial in ranked)],
        [metric_name, *("failed" if trial.score is None else format(trial.score, score_format) for trial in ranked)],
    ]
    if any(trial.epochs is not None for trial in ranked):
        columns.append(["epochs", *(_format_number(trial.epochs) for trial in ranked)])
    for name in _list_hyperparameters(ranked):
        columns.append([name, *(_format_number(trial.values.get(name)) for trial in ranked)])
    aligned = [[cell.rjust(max(map(len, column))) for cell in column] for column in columns]
    return "\n".join("  ".join(row) for row in zip(*aligned, strict=True))


def plot_trials(trials: Iterable[Trial], metric_name: str, path: str) -> None:
    """Writes the figure of `create_trial_figure` to `path` as a PNG."""
    with paths.open_for_writing(path) as stream:
        create_trial_figure(trials, metric_name).savefig(stream, format="png", dpi=150)


def create_trial_figure(trials: Iterable[Trial], metric_name: str) -> "Figure":
    """Returns a figure with one subplot of the score against each hyperparameter."""
    # Unlike pyplot, Figure needs no display and changes no global state.
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter

    ranked, max_score = _sort_by_score(trials), _MAX_SCORES[metric_name]
    names = _list_hyperparameters(ranked)
    column_count = min(max(len(names), 1), _MAX_SUBPLOT_COLUMNS)
    row_count = max(math.ceil(len(names) / column_count), 1)
    figure = Figure(figsize=(1 + 3.4 * column_count, 0.8 + 2.8 * row_count), layout="constrained")
    for index, name in enumerate(names):
        axes = figure.add_subplot(row_count, column_count, index + 1, sharey=figure.axes[0] if index else None)
        _plot_hyperparameter(axes, name, ranked)
        axes.set(xlabel=name, ylabel="" if index % column_count else f"dev {metric_name}")
        axes.yaxis.set_major_formatter(PercentFormatter(max_score))
    if names:
        figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    best = ranked[0].score if ranked else None
    figure.suptitle("No trial finished" if best is None else f"Best of {len(ranked)} trials: {best / max_score:.1%}")
    return figure


def _plot_hyperparameter(axes: "Axes", name: str, ranked: list[Trial]) -> None:
    from matplotlib.ticker import LogLocator

    trials = [trial for trial in ranked if name in trial.values]
    points = [(trial.values[name], trial.score) for trial in trials if trial.score is not None]
    axes.scatter([x for x, _ in points], [y for _, y in points], color="#3b6fd4", alpha=0.7, label="trial")
    if points and trials[0] is ranked[0]:
        axes.scatter(*points[0], s=200, marker="*", color="#e08a00", label="best")
    if failed := [trial.values[name] for trial in trials if trial.score is None]:
        # Plotted on the x-axis, because a score of 0 would compress the y range of the other trials.
        transform = axes.get_xaxis_transform()
        axes.plot(failed, [0] * len(failed), "x", color="#c4342b", transform=transform, clip_on=False, label="failed")
    values = sorted({trial.values[name] for trial in trials})
    if name == "learning_rate":
        axes.set_xscale("log")
        # The default tick labels overlap when the range is only one or two decades.
        axes.minorticks_off()
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if values[-1] < 50 * values[0] else (1,)))
        axes.xaxis.set_major_formatter(lambda value, _: _format_number(value))
    elif len(values) <= _MAX_TICK_COUNT and all(isinstance(value, int) for value in values):
        axes.set_xticks(values)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)


def _sort_by_score(trials: Iterable[Trial]) -> list[Trial]:
    return sorted(trials, key=lambda trial: math.inf if trial.score is None else -trial.score)


def _list_hyperparameters(trials: list[Trial]) -> list[str]:
    return list(dict.fromkeys(name for trial in trials for name in trial.values))


def _format_number(value: float | None) -> str:
    return "-" if value is None else format(value, "d" if isinstance(value, int) else ".3g")
