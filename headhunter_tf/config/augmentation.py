"""Settings of `augment`."""

from dataclasses import dataclass

from headhunter_tf import limits
from headhunter_tf.config.base import Settings, define_setting
from headhunter_tf.config.common import ColumnSettings, CorpusSettings, RetrievalSettings
from headhunter_tf.config.training import OutputSettings
from headhunter_tf.errors import HeadhunterError


@dataclass(frozen=True, kw_only=True)
class MethodSettings(Settings):
    """Synthetic questions."""

    method: str | None = define_setting(
        None,
        "cloze writes multiple-choice questions from --corpus. The others write SQuAD 2.0, from --input, --corpus or "
        "both: by rules, by a trained generator, or with the kept labels alone. "
        "Default: naive with --input, else cloze.",
        choices=("cloze", "naive", "neural", "none"),
    )
    output: str | None = define_setting(None, "A new file to write. Default: standard output.")
    seed: int = define_setting(42, "Seeds all random choices.", minimum=0, maximum=2**31 - 1)


@dataclass(frozen=True, kw_only=True)
class ClozeSettings(RetrievalSettings):
    """Multiple-choice questions, for --method=cloze."""

    max_questions: int = define_setting(10_000, "The maximum count, sampled from the whole corpus.", minimum=1)
    options: int = define_setting(4, "Options per question.", minimum=2, maximum=limits.MAX_OPTIONS)
    withheld_share: float = define_setting(
        0.5, "The fraction of questions whose source facts are withheld.", minimum=0, maximum=1
    )


@dataclass(frozen=True, kw_only=True)
class LabelSettings(ColumnSettings):
    """Labelled passages."""

    input: str | None = define_setting(None, "A SQuAD file. Its paragraphs need not have questions.")
    label_share: float = define_setting(1.0, "The fraction of labels to keep, by whole article.", minimum=0, maximum=1)


@dataclass(frozen=True, kw_only=True)
class PassageQuestionSettings(Settings):
    """Questions about passages, for --method=naive and neural."""

    per_passage: int = define_setting(5, "The maximum number of questions per passage.", minimum=1)
    unanswerable_share: float | None = define_setting(
        None,
        "The fraction to pair with a passage that lacks the answer. Default: as in the kept labels, else a third.",
        minimum=0,
        maximum=1,
    )
    spacy_model: str = define_setting("en_core_web_sm", "The English spaCy pipeline that extracts answers.")


@dataclass(frozen=True, kw_only=True)
class GeneratorSettings(OutputSettings):
    """Question generator, for --method=neural."""

    save_model_name: str = define_setting("generator", "The generator's directory in --output_dir.")
    hidden_size: int = define_setting(128, "Units in each direction of its encoder.", minimum=1, maximum=4096)
    learning_rate: float = define_setting(3e-3, "Peak rate.", minimum=0)
    num_train_epochs: float = define_setting(6, "Epochs over the kept labels.", minimum=0.001)
    train_batch_size: int = define_setting(32, "Questions per replica and batch.", minimum=1)


_SETTINGS_BY_METHOD = {
    "cloze": [*ClozeSettings.get_names(), "corpus", "elasticsearch"],
    "none": LabelSettings.get_names(),
    "naive": [*LabelSettings.get_names(), *PassageQuestionSettings.get_names(), "corpus"],
}
_SETTINGS_BY_METHOD["neural"] = _SETTINGS_BY_METHOD["naive"] + GeneratorSettings.get_names()


@dataclass(frozen=True, kw_only=True)
class AugmentSettings(
    GeneratorSettings, PassageQuestionSettings, LabelSettings, ClozeSettings, CorpusSettings, MethodSettings
):
    """The settings of `augment`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        applicable = [*_SETTINGS_BY_METHOD[self.resolved_method], *MethodSettings.get_names(), "cache_dir"]
        inapplicable = [name for name in self.get_names() if name not in applicable]
        self.reject_non_default(inapplicable, f"has no effect with --method={self.resolved_method}")
        if not self.input and not self.corpus:
            raise HeadhunterError("there is nothing to generate questions from", hint="Give --corpus or --input.")
        if not self.input:
            self.reject_non_default(["label_share", "column"], "needs --input")

    @property
    def resolved_method(self) -> str:
        return self.method or ("naive" if self.input else "cloze")
