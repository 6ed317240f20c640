"""Creates keras-tuner's oracles, and stores their state."""

import sys

import keras_tuner
from keras_tuner import oracles

from headhunter_tf.config.training import SearchSettings
from headhunter_tf.storage import paths
from headhunter_tf.tuning.search_space import Dimension

OBJECTIVE = "score"
"""The task's selection metric, scaled to the range from 0 to 1."""
HYPERBAND_UNITS = 9
"""Hyperband budgets in integer units. A full-length trial has this many, and the shortest have one."""
_DEFAULT_TRIAL_COUNT = 20


def create_oracle(settings: SearchSettings, space: list[Dimension], seed: int) -> keras_tuner.Oracle:
    hyperparameters = keras_tuner.HyperParameters()
    for dimension in space:
        if not dimension.is_range:
            hyperparameters.Choice(dimension.name, dimension.values)
        elif isinstance(dimension.values[0], int):
            hyperparameters.Int(dimension.name, *dimension.values)
        else:
            low, high = dimension.values
            hyperparameters.Float(dimension.name, low, high, sampling="log" if 0 < 5 * low <= high else "linear")
    arguments = {
        "objective": keras_tuner.Objective(OBJECTIVE, "max"),
        "hyperparameters": hyperparameters,
        "seed": seed + 1,  # keras-tuner treats 0 as no seed.
        "max_consecutive_failed_trials": sys.maxsize,
    }
    max_trials, warmup_count = settings.max_trials or _DEFAULT_TRIAL_COUNT, len(space) + 1
    if settings.tuner == "hyperband":
        oracle = oracles.HyperbandOracle(max_epochs=HYPERBAND_UNITS, **arguments)
        oracle.max_trials = settings.max_trials
    elif settings.tuner == "random":
        oracle = oracles.RandomSearchOracle(max_trials=max_trials, **arguments)
    else:
        # The default, three random trials per dimension, would use up a short search.
        oracle = oracles.BayesianOptimizationOracle(max_trials=max_trials, num_initial_points=warmup_count, **arguments)
    oracle.verbose = 0
    return oracle


def attach_storage(oracle: keras_tuner.Oracle, search_directory: str) -> None:
    """Reloads the oracle's state, and replaces keras-tuner's in-place writes with atomic ones."""
    state_file = paths.join(search_directory, "oracle/oracle.json")
    oracle._set_project_dir(search_directory, "oracle")
    oracle.save = lambda: paths.write_json(state_file, oracle.get_state())
    oracle._save_trial = lambda trial: paths.write_json(
        paths.join(search_directory, f"oracle/trial_{trial.trial_id}/trial.json"), trial.get_state()
    )
    if paths.path_exists(state_file):
        oracle.reload()
        oracle.verbose = 0
        # keras-tuner saves the end of a trial while it still lists the trial as ongoing.
        oracle._retry_queue = [trial_id for trial_id in oracle._retry_queue if trial_id not in oracle.end_order]
