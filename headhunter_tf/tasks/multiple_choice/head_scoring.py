"""Which trained heads can score an option, and how. No TensorFlow."""

from headhunter_tf.modeling.backbones.base import HeadConfig


def find_score_label(head: HeadConfig | None) -> int | None:
    """Returns the index of the label that favours an option: the only label, or `entailment`. Otherwise None."""
    labels = [label.lower() for label in head.labels] if head else []
    if len(labels) == 1:
        return 0
    return next((index for index, label in enumerate(labels) if label.startswith("entail")), None)


def is_reranker(head: HeadConfig) -> bool:
    """A reranker reads a query and then a document. The other heads read the evidence first."""
    return head.kind == "sequence_classification" and len(head.labels) == 1
