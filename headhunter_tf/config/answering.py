"""Settings for inference and export."""

from dataclasses import dataclass

from headhunter_tf import limits
from headhunter_tf.config.base import Settings, define_setting
from headhunter_tf.config.common import QUERY_MODES, CorpusSearchSettings, PrecisionSettings

DEFAULT_MODEL = "google/flan-t5-base"
DEFAULT_READER = "deepset/roberta-base-squad2"
"""It answers open questions unless `model` is a reader."""
OUTPUT_FORMATS = ("jsonl", "csv", "submission", "text")


@dataclass(frozen=True, kw_only=True)
class ModelPathSettings(Settings):
    """Model to load."""

    model: str = define_setting(
        DEFAULT_MODEL,
        "A run directory, or a pretrained T5, cross-encoder or sentence encoder: a hub name[@revision] or a directory.",
    )


@dataclass(frozen=True, kw_only=True)
class InferenceSettings(Settings):
    """Inference."""

    cs_len: int | None = define_setting(
        None,
        "K: facts per option, or the maximum number of passages that a pretrained T5 or a reader retrieves. "
        "Default: the run's --dev_cs_len, 8 for a T5, and 4 for a reader.",
        minimum=0,
        maximum=limits.MAX_FACTS,
    )
    cs_mode: str | None = define_setting(None, "The query. Default: the run's.", choices=QUERY_MODES)
    min_confidence: float | None = define_setting(
        None,
        "Abstain below this confidence. Default: 0; for a reader, the threshold of support.",
        minimum=0,
        maximum=1,
    )
    require_support: bool = define_setting(
        False, "Abstain unless the corpus states the answer. Not for a trained multiple-choice run."
    )
    leave_one_out: bool = define_setting(False, "Also measure each fact's effect by ablation, at K times the cost.")


@dataclass(frozen=True, kw_only=True)
class ServerSettings(Settings):
    """TF Serving client."""

    server: str | None = define_setting(None, "Call TF Serving: HOST:8500 or grpcs://HOST:PORT, or a REST URL.")
    server_model_name: str = define_setting("headhunter", "The model's name on that server.")
    server_timeout: float = define_setting(60, "Seconds to wait for each request.", minimum=0.001)


@dataclass(frozen=True, kw_only=True)
class AnswerSettings(PrecisionSettings, ServerSettings, InferenceSettings, CorpusSearchSettings, ModelPathSettings):
    """The settings of `load`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.server:
            self.reject_non_default(ServerSettings.get_names(), "needs --server")


@dataclass(frozen=True, kw_only=True)
class ExportSettings(Settings):
    """Export."""

    export_dir: str = define_setting(..., "TF Serving's base path. Each export adds the next numbered version.")
    precision: str = define_setting(
        "float32", "bfloat16 is faster only if the serving machine supports it.", choices=("float32", "bfloat16")
    )
