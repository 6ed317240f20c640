"""Search for the best hyperparameters with keras-tuner. The same command resumes an interrupted search."""

from absl import logging

from headhunter_tf import api
from headhunter_tf.config.training import TuneSettings

Flags = TuneSettings


def run(flags: Flags) -> None:
    if result := api.tune(**{name: getattr(flags, name) for name in flags.explicit_names}):
        print(result.table)
        logging.info("Train the best trial with: headhunter train --flagfile=%s", result.flagfile)
