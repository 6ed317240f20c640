"""The serving signature of a reader, shared by the graph and its clients. No TensorFlow.

Every input and output is `[B]`, so TF Serving can batch any two requests:

    question    string
    passage     string

    answer      string   empty if the reader abstains
    start, end  int32    the most probable span, in characters of the passage, even if the reader abstains
    confidence  float32  that span's expected F1, from 0 to 1
    truncated   int32    1 if the question exceeded its token budget
    status      string   `ok`, or the reason for rejecting the row
"""

from collections.abc import Sequence

from headhunter_tf.data.passages import PassageQuestion

OUTPUT_NAMES = ("answer", "start", "end", "confidence", "status")


def encode_inputs(questions: Sequence[PassageQuestion]) -> dict[str, list[str]]:
    return {"question": [each.text for each in questions], "passage": [each.passage for each in questions]}
