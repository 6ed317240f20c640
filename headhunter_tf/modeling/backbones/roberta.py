"""RoBERTa (Liu et al. 2019): BERT with byte-level BPE, and positions that start after the padding id."""

from typing import ClassVar

from msgspec.structs import replace

from headhunter_tf.modeling.backbones.base import EncoderConfig
from headhunter_tf.modeling.backbones.bert import BertBackbone
from headhunter_tf.storage.manifest import Json


class RobertaBackbone(BertBackbone):
    model_type = tensor_prefix = "roberta"
    needs_leading_space = True
    separator_count = 2
    head_modules: ClassVar = {
        **BertBackbone.head_modules,
        "sequence_classification": {"hidden": "classifier.dense", "output": "classifier.out_proj"},
    }

    def convert_config(self, config: Json) -> EncoderConfig:
        encoder, offset = super().convert_config(config), config.get("pad_token_id", 1) + 1
        return replace(encoder, position_offset=offset, max_positions=encoder.max_positions - offset)
