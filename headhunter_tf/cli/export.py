"""Write a SavedModel for TF Serving, and print its directory."""

from dataclasses import dataclass

from headhunter_tf import api
from headhunter_tf.config.answering import ExportSettings, ModelPathSettings
from headhunter_tf.config.common import SearchSettings


@dataclass(frozen=True, kw_only=True)
class Flags(SearchSettings, ExportSettings, ModelPathSettings):
    pass


def run(flags: Flags) -> None:
    model = api.load(flags.model, cs_len=0, **flags.select_group(SearchSettings).to_dict())
    print(model.export(flags.export_dir, precision=flags.precision))
