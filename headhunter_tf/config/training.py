"""Settings of `train` and `tune`."""

import os
import posixpath
from collections.abc import Sequence
from dataclasses import dataclass

from headhunter_tf.config.base import Settings, define_setting
from headhunter_tf.config.common import ColumnSettings, CorpusSettings, PrecisionSettings
from headhunter_tf.config.models import BidafSettings, ModelSettings, MultipleChoiceSettings, ReaderSettings
from headhunter_tf.errors import HeadhunterError


@dataclass(frozen=True, kw_only=True)
class DatasetSettings(Settings):
    """Training data."""

    train_file: str | None = define_setting(None, "Labelled questions. Default: those of --dataset.")
    dev_file: str | None = define_setting(None, "Questions that select the best model. Default: --dev_share.")
    dev_share: float = define_setting(
        0.1, "The fraction of --train_file held out if there is no dev file.", minimum=0.001, maximum=0.5
    )
    dataset: str = define_setting(
        "commonsenseqa",
        "Questions and corpus if no file is given. A reader uses SQuAD 2.0, unless this is sample.",
        choices=("commonsenseqa", "openbookqa", "sample"),
    )
    data_dir: str | None = define_setting(None, "Where --dataset is found or downloaded. Default: in --cache_dir.")


@dataclass(frozen=True, kw_only=True)
class OutputSettings(Settings):
    """Run directory."""

    output_dir: str = define_setting("runs", "The parent directory of runs.")
    save_model_name: str = define_setting("headhunter", "This run's directory in --output_dir.")

    @property
    def run_directory(self) -> str:
        return posixpath.join(os.path.expanduser(self.output_dir), self.save_model_name)


@dataclass(frozen=True, kw_only=True)
class OptimizerSettings(Settings):
    """Optimizer."""

    learning_rate: float | None = define_setting(
        None, "Peak rate. Default: 1e-4 for MiniLM, 2.5e-5 for a base model, down to 1e-5; 2e-3 for BiDAF.", minimum=0
    )
    num_train_epochs: float | None = define_setting(
        None, "Epochs. Default: 2, or up to 10 if 2 would make fewer than 300 updates.", minimum=0.001
    )
    warmup: float = define_setting(0.1, "The fraction of updates with a rising learning rate.", minimum=0, maximum=1)
    weight_decay: float = define_setting(0.01, "AdamW's decay, of all weights but biases and norms.", minimum=0)
    adam_epsilon: float = define_setting(1e-8, "AdamW's epsilon.", minimum=1e-16)
    max_grad_norm: float = define_setting(1.0, "Gradients are clipped to this global norm; 0 disables it.", minimum=0)
    seed: int = define_setting(42, "Seeds initial weights, shuffling and dropout.", minimum=0, maximum=2**31 - 1)


@dataclass(frozen=True, kw_only=True)
class HardwareSettings(PrecisionSettings):
    """Hardware and checkpointing, which may change when a run resumes."""

    train_batch_size: int = define_setting(16, "Questions per replica and batch.", minimum=1)
    gradient_accumulation_steps: int = define_setting(1, "Batches per update.", minimum=1)
    eval_batch_size: int | None = define_setting(None, "For the dev set. Default: --train_batch_size.", minimum=1)
    fp16: bool = define_setting(False, "mixed_float16 with loss scaling; bfloat16 on a TPU.")
    tpu: str | None = define_setting(None, "Train on a TPU: --tpu alone on a TPU VM, or --tpu=NAME.")
    xla: bool = define_setting(False, "Pad batches to one shape and compile with XLA. Always on with a TPU.")
    gradient_checkpointing: bool = define_setting(False, "Recompute activations in the backward pass to save memory.")
    steps_per_call: int | None = define_setting(None, "Updates per call. Default: 20 on a TPU, else 1.", minimum=1)
    check_loss_step: int | None = define_setting(None, "Evaluate at this interval and after each epoch.", minimum=1)
    checkpoint_seconds: float = define_setting(300, "Interval between checkpoints.", minimum=0)
    stop_at_step: int | None = define_setting(None, "Stop after this update. The run can be resumed.", minimum=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.fp16 and self.precision != "auto":
            raise HeadhunterError(f"--fp16 contradicts --precision={self.precision}")

    def get_update_size(self, replica_count: int) -> int:
        """Returns the number of examples in one optimizer update."""
        return self.train_batch_size * replica_count * self.gradient_accumulation_steps


@dataclass(frozen=True, kw_only=True)
class TrainSettings(
    HardwareSettings,
    OptimizerSettings,
    BidafSettings,
    ReaderSettings,
    MultipleChoiceSettings,
    ModelSettings,
    CorpusSettings,
    OutputSettings,
    ColumnSettings,
    DatasetSettings,
):
    """The settings of `train`. A task resolves them into a `TrainingJob`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.tpu not in (None, "", "local") and "://" not in self.output_dir:
            raise HeadhunterError("a named TPU cannot write to this machine", hint="Give a gs:// --output_dir.")
        if self.dev_file or not self.train_file:
            self.reject_non_default(["dev_share"], "needs --train_file without --dev_file")


@dataclass(frozen=True, kw_only=True)
class SearchSettings(Settings):
    """Hyperparameter search."""

    search: Sequence[str] = define_setting(
        (),
        "A setting and its values, as NAME=A,B,C or NAME=LOW..HIGH. Repeatable. Default: learning rate, K, "
        "batch size, warm-up, dropout and interceptor heads, as far as they apply to the model.",
    )
    tuner: str = define_setting("bayesian", "The search algorithm.", choices=("random", "bayesian", "hyperband"))
    max_trials: int | None = define_setting(None, "Default: 20, or one round of Hyperband.", minimum=1)
    worker_timeout: float = define_setting(300, "Seconds without a heartbeat until a worker's trial fails.", minimum=1)


@dataclass(frozen=True, kw_only=True)
class TuneSettings(TrainSettings, SearchSettings):
    """The settings of `tune`."""

    save_model_name: str = define_setting("search", "The search's directory in --output_dir.")
