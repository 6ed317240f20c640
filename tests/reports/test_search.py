import pytest

from headhunter_tf.reports.search import Trial, create_trial_figure, format_trial_table, plot_trials

TRIALS = [
    Trial("00", {"learning_rate": 1e-3, "cs_len": 3}, None),
    Trial("01", {"learning_rate": 1e-5, "cs_len": 5}, 0.0, epochs=1),
    Trial("02", {"learning_rate": 3.14159e-5, "cs_len": 7}, 0.5, epochs=2.5),
]


def test_table_is_sorted_by_score_with_failed_trials_last():
    assert format_trial_table(TRIALS, "accuracy").splitlines() == [
        "trial  accuracy  epochs  learning_rate  cs_len",
        "   02    0.5000     2.5       3.14e-05       7",
        "   01    0.0000       1          1e-05       5",
        "   00    failed       -          0.001       3",
    ]


def test_figure_has_one_subplot_per_hyperparameter():
    rate_axes, cs_len_axes = create_trial_figure(TRIALS, "accuracy").axes
    assert (rate_axes.get_xlabel(), rate_axes.get_xscale()) == ("learning_rate", "log")
    assert (cs_len_axes.get_xlabel(), cs_len_axes.get_xscale()) == ("cs_len", "linear")
    completed, best = (points.get_offsets().tolist() for points in cs_len_axes.collections)
    assert (completed, best) == ([[7, 0.5], [5, 0.0]], [[7, 0.5]])
    assert list(cs_len_axes.lines[0].get_xdata()) == [3]


@pytest.mark.parametrize("trials", [TRIALS, TRIALS[:1], TRIALS[2:], []])
def test_plot_is_a_png_for_any_number_of_completed_trials(trials, tmp_path):
    path = tmp_path / "new" / "trials.png"
    plot_trials(trials, "accuracy", str(path))
    assert path.read_bytes().startswith(b"\x89PNG")


def test_f1_is_displayed_on_a_scale_of_100():
    trials = [Trial("0", {"dropout": 0.1}, 61.237)]
    assert format_trial_table(trials, "f1").splitlines() == ["trial     f1  dropout", "    0  61.24      0.1"]
    figure = create_trial_figure(trials, "f1")
    (axes,) = figure.axes
    assert (figure.get_suptitle(), axes.get_ylabel()) == ("Best of 1 trials: 61.2%", "dev f1")
    assert axes.yaxis.get_major_formatter().convert_to_pct(50) == 50
