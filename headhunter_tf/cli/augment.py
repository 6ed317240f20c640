"""Generate training questions from a corpus, or from passages with few or no labels."""

import sys

from headhunter_tf.augmentation.augment import generate_questions
from headhunter_tf.config.augmentation import AugmentSettings

Flags = AugmentSettings


def run(flags: Flags) -> None:
    _, serialized = generate_questions(flags)
    if not flags.output:
        sys.stdout.write(serialized)
