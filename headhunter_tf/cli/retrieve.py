"""Print questions with each option's facts. The output is valid input wherever questions are read."""

import json
from dataclasses import dataclass

from headhunter_tf import api
from headhunter_tf.cli.answering import InputFlags
from headhunter_tf.config.common import RetrieveSettings


@dataclass(frozen=True, kw_only=True)
class Flags(RetrieveSettings, InputFlags):
    pass


def run(flags: Flags) -> None:
    for question in api.retrieve(flags.input, columns=flags.column, **flags.select_group(RetrieveSettings).to_dict()):
        print(json.dumps(question.to_json()))
