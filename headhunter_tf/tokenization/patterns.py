"""RE2 character classes, without the enclosing brackets."""

WHITESPACE = r"\t-\r\x{85}\p{Z}"  # RE2's \s matches only ASCII.
IDEOGRAPHS = (
    r"\x{3400}-\x{4dbf}\x{4e00}-\x{9fff}\x{f900}-\x{faff}\x{20000}-\x{2a6df}"
    r"\x{2a700}-\x{2b81f}\x{2b920}-\x{2ceaf}\x{2f800}-\x{2fa1f}"
)
