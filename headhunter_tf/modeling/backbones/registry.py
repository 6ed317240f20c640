"""The supported model families, by the `model_type` of their config.json."""

from typing import Any

from headhunter_tf.modeling.backbones.albert import AlbertBackbone
from headhunter_tf.modeling.backbones.base import Backbone
from headhunter_tf.modeling.backbones.bert import BertBackbone
from headhunter_tf.modeling.backbones.distilbert import DistilBertBackbone
from headhunter_tf.modeling.backbones.modernbert import ModernBertBackbone
from headhunter_tf.modeling.backbones.mpnet import MpnetBackbone
from headhunter_tf.modeling.backbones.roberta import RobertaBackbone
from headhunter_tf.modeling.backbones.t5 import T5Backbone
from headhunter_tf.modeling.backbones.xlm_roberta import XlmRobertaBackbone

BACKBONES: dict[str, Backbone[Any]] = {
    backbone.model_type: backbone
    for backbone in (
        BertBackbone(),
        RobertaBackbone(),
        AlbertBackbone(),
        DistilBertBackbone(),
        XlmRobertaBackbone(),
        MpnetBackbone(),
        ModernBertBackbone(),
        T5Backbone(),
    )
}
