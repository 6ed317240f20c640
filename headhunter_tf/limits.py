"""Size limits. Larger input is rejected, in files, in Python and in an export alike."""

MAX_OPTIONS = 64
MAX_FACTS = 63  # Per option. Below MAX_OPTIONS, so that all leave-one-out variants of an option fit in one question.
MAX_ROW_TOKENS = 2048  # For an option with all its facts, which divide the remainder equally.
MAX_QUESTION_CHARS = 100_000  # Context included.
MAX_OPTION_CHARS = 10_000
MAX_FACT_CHARS = 10_000
MAX_PASSAGE_CHARS = 100_000
MAX_PASSAGE_FILE_CHARS = 1_000_000_000  # A SQuAD file is one JSON value, so it is held in memory.
