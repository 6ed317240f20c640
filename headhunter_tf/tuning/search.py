"""Hyperparameter search. Each trial is an ordinary training job, whose weights are deleted when it ends.

A search directory holds `search.json`, the oracle's state in `oracle/`, and metrics and logs in `trials/`.
"""

import dataclasses
import gc
import os
import time
from dataclasses import dataclass
from typing import Any

import grpc
from absl import logging
from keras_tuner.src.distribute import oracle_client, utils
from msgspec.structs import replace

from headhunter_tf.config.base import format_flags
from headhunter_tf.config.training import OptimizerSettings, SearchSettings, TrainSettings, TuneSettings
from headhunter_tf.errors import HeadhunterError, InfeasibleSettingsError
from headhunter_tf.reports.search import Trial, format_trial_table, plot_trials
from headhunter_tf.storage import migrations, paths
from headhunter_tf.storage.job_directory import JobDirectory
from headhunter_tf.storage.manifest import ManifestFile
from headhunter_tf.storage.run_directory import RunDirectory
from headhunter_tf.tasks.registry import get_task_for_training
from headhunter_tf.training.devices import find_devices
from headhunter_tf.training.fit import run_training_job
from headhunter_tf.tuning import chief, oracles
from headhunter_tf.tuning.search_space import parse_search_space

SEARCH_MANIFEST = ManifestFile("search.json", [migrations.migrate_search_v1])
_DEFAULT_FULL_TRIAL_EPOCHS = 2


@dataclass(frozen=True)
class SearchResult:
    trials: list[Trial]
    best: dict[str, Any]
    """The best trial's resolved settings, as arguments for `train`."""
    flagfile: str
    table: str


class Search:
    def __init__(self, settings: TuneSettings) -> None:
        self._settings = settings
        self._directory = JobDirectory(settings.run_directory, SEARCH_MANIFEST)
        self._flagfile = self._directory.get_path("best.flags")
        stored_defaults = self._directory.read_defaults()
        explicit_space = parse_search_space(settings.search) if settings.search else []
        self._inputs = get_task_for_training(settings).inputs_class(settings, stored_defaults)
        inapplicable = self._inputs.get_inapplicable_settings()
        for name in {dimension.name for dimension in explicit_space} & inapplicable.keys():
            raise HeadhunterError(f"--search cannot vary {name}, which {inapplicable[name]}")
        default_space = [
            f"{name}={values}"
            for name, values in self._inputs.get_default_search_space().items()
            if name not in settings.explicit_names and name not in inapplicable
        ]
        specifications = settings.search or stored_defaults.get("search") or default_space
        self._space = parse_search_space(specifications)
        self._inputs.prepare_search({dimension.name: dimension.values for dimension in self._space})

        manifest = self._inputs.create_job(settings, replica_count=1).manifest
        self._inputs.stored_defaults = manifest.defaults  # Every trial uses them, also after resuming.
        # `identity` stores the optimizer settings as passed, because their defaults can vary by trial.
        identity = manifest.identity | settings.select_group(OptimizerSettings).to_dict()
        identity["search space"] = {
            dimension.name: [dimension.is_range, *dimension.values] for dimension in self._space
        }
        identity["tuner"] = settings.tuner
        self._manifest = replace(manifest, identity=identity, defaults={**manifest.defaults, "search": specifications})

    def run(self) -> SearchResult | None:
        """Starts or resumes the search. In a worker of a distributed search it returns None."""
        settings = self._settings
        self._directory.check_compatible(self._manifest)
        oracle = oracles.create_oracle(settings.select_group(SearchSettings), self._space, settings.seed)
        if utils.has_chief_oracle() and not utils.is_chief_oracle():
            if not paths.path_exists(self._flagfile):
                try:
                    self._run_trials(oracle_client.OracleClient(oracle))
                except grpc.RpcError as error:
                    raise HeadhunterError(f"the search's chief does not respond: {error.details()}") from error
            return None
        with self._directory.hold_lock():
            self._directory.write_manifest(self._manifest)
            paths.remove_path(self._flagfile)
            oracles.attach_storage(oracle, self._directory.path)
            if utils.is_chief_oracle():
                chief.serve_oracle(oracle, settings.worker_timeout)
            else:
                self._run_trials(oracle)
            return self._write_results(oracle)

    def _get_trial_settings(self, trial: Any, **overrides: Any) -> TrainSettings:
        settings = self._settings.select_group(TrainSettings, **_get_searched_values(trial), **overrides)
        if budget_units := trial.hyperparameters.values.get("tuner/epochs"):
            epochs = (settings.num_train_epochs or _DEFAULT_FULL_TRIAL_EPOCHS) * budget_units / oracles.HYPERBAND_UNITS
            return dataclasses.replace(settings, num_train_epochs=epochs)
        return settings

    def _run_trials(self, oracle: Any) -> None:
        devices = find_devices(self._settings.tpu)
        if devices.worker_count > 1:
            cause = f"TF_CONFIG has {devices.worker_count} workers, but a trial runs in one process"
            raise HeadhunterError(cause, hint="Unset TF_CONFIG, and start a chief and workers.")
        metric = self._inputs.selection_metric
        while (trial := oracle.create_trial(os.environ.get("KERASTUNER_TUNER_ID", "tuner0"))).status != "STOPPED":
            if trial.status == "IDLE":
                time.sleep(1)
                continue
            logging.info("Trial %s: %s", trial.trial_id, _get_searched_values(trial))
            settings = self._get_trial_settings(
                trial, output_dir=self._directory.get_path("trials"), save_model_name=trial.trial_id
            )
            try:
                with chief.send_heartbeats(oracle, trial.trial_id, self._settings.worker_timeout):
                    metrics = run_training_job(self._inputs.create_job(settings, devices.replica_count), devices)
            except InfeasibleSettingsError as error:
                logging.warning("Trial %s failed: %s", trial.trial_id, error)
                trial.status, trial.message = "FAILED", str(error)
            else:
                oracle.update_trial(trial.trial_id, {oracles.OBJECTIVE: metrics[metric.name] / metric.maximum})
                trial.status = "COMPLETED"
            oracle.end_trial(trial)
            RunDirectory(settings.run_directory).delete_model()
            gc.collect()  # A trial's graphs and variables form reference cycles.

    def _write_results(self, oracle: Any) -> SearchResult:
        metric, ended_trials = self._inputs.selection_metric, list(oracle.trials.values())
        if not any(trial.status == "COMPLETED" for trial in ended_trials):
            cause = f"every trial failed; the last because {ended_trials[-1].message}"
            raise HeadhunterError(cause, file=self._directory.path)
        trials = [
            Trial(
                trial.trial_id,
                _get_searched_values(trial),
                trial.score * metric.maximum if trial.status == "COMPLETED" else None,
                self._get_trial_settings(trial).num_train_epochs if self._settings.tuner == "hyperband" else None,
            )
            for trial in ended_trials
        ]
        best_trial = oracle.get_best_trials()[0]
        # The trial's own manifest has the epochs that were resolved for its number of replicas.
        trial_run = RunDirectory(self._directory.get_path(f"trials/{best_trial.trial_id}"))
        settings = self._get_trial_settings(best_trial, save_model_name=f"{self._settings.save_model_name}-best")
        if trial_run.manifest_file.exists_in(trial_run.path):
            epochs = trial_run.read_manifest().identity["num_train_epochs"]
            settings = dataclasses.replace(settings, num_train_epochs=epochs)
        best = self._inputs.create_job(settings, replica_count=1).manifest.settings
        table = format_trial_table(trials, metric.name)
        paths.write_bytes(self._directory.get_path("trials.txt"), f"{table}\n".encode())
        plot_trials(trials, metric.name, self._directory.get_path("trials.png"))
        paths.write_bytes(self._flagfile, "".join(f"{flag}\n" for flag in format_flags(best)).encode())
        return SearchResult(trials, best, self._flagfile, table)


def _get_searched_values(trial: Any) -> dict[str, Any]:
    return {name: value for name, value in trial.hyperparameters.values.items() if not name.startswith("tuner/")}
