"""XLM-RoBERTa (Conneau et al. 2020): RoBERTa with a multilingual SentencePiece vocabulary."""

from headhunter_tf.modeling.backbones.roberta import RobertaBackbone


class XlmRobertaBackbone(RobertaBackbone):
    model_type = "xlm-roberta"
    needs_leading_space = False
