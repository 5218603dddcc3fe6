"""The table of backbone families. Supporting another encoder is adding a row."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import keras


class Family(NamedTuple):
    """How one kind of encoder is built in KerasHub, and stored by `transformers`.

    Args:
        name: How messages call the family.

    Attributes:
        backbone_class: The name of its class in `keras_hub.models`.
        prefix: What begins the encoder's weight names in a checkpoint with a head.
        block: What begins the weight names of the block with a given number.
        block_parts: For each layer of a KerasHub block, its name in a checkpoint.
        config_keys: For each of our settings, its key in `config.json`.
        masked_word_head: The stored names of that head's dense layer, its layer
            norm, and the owner of its output bias.
        positions_follow_padding: Whether stored positions start after the padding id.
    """

    name: str
    backbone_class: str
    prefix: str
    block: str
    block_parts: Mapping[str, str]
    config_keys: Mapping[str, str]
    masked_word_head: tuple[str, str, str]
    positions_follow_padding: bool = False


_BERT = Family(
    name="BERT",
    backbone_class="BertBackbone",
    prefix="bert.",
    block="encoder.layer.{}.",
    block_parts={
        "query": "attention.self.query",
        "key": "attention.self.key",
        "value": "attention.self.value",
        "attention_output": "attention.output.dense",
        "self_attention_layer_norm": "attention.output.LayerNorm",
        "feedforward_intermediate_dense": "intermediate.dense",
        "feedforward_output_dense": "output.dense",
        "feedforward_layer_norm": "output.LayerNorm",
    },
    config_keys={
        "num_layers": "num_hidden_layers",
        "num_heads": "num_attention_heads",
        "hidden_dim": "hidden_size",
        "intermediate_dim": "intermediate_size",
        "dropout": "hidden_dropout_prob",
        "activation": "hidden_act",
        "num_segments": "type_vocab_size",
    },
    masked_word_head=(
        "cls.predictions.transform.dense",
        "cls.predictions.transform.LayerNorm",
        "cls.predictions",
    ),
)
_ROBERTA = _BERT._replace(
    name="RoBERTa",
    backbone_class="RobertaBackbone",
    prefix="roberta.",
    config_keys={k: v for k, v in _BERT.config_keys.items() if k != "num_segments"},
    masked_word_head=("lm_head.dense", "lm_head.layer_norm", "lm_head"),
    positions_follow_padding=True,
)
_DISTILBERT = Family(
    name="DistilBERT",
    backbone_class="DistilBertBackbone",
    prefix="distilbert.",
    block="transformer.layer.{}.",
    block_parts={
        "query": "attention.q_lin",
        "key": "attention.k_lin",
        "value": "attention.v_lin",
        "attention_output": "attention.out_lin",
        "self_attention_layer_norm": "sa_layer_norm",
        "feedforward_intermediate_dense": "ffn.lin1",
        "feedforward_output_dense": "ffn.lin2",
        "feedforward_layer_norm": "output_layer_norm",
    },
    config_keys={
        "num_layers": "n_layers",
        "num_heads": "n_heads",
        "hidden_dim": "dim",
        "intermediate_dim": "hidden_dim",
        "dropout": "dropout",
        "activation": "activation",
    },
    masked_word_head=("vocab_transform", "vocab_layer_norm", "vocab_projector"),
)
# By the `model_type` of a checkpoint's `config.json`.
FAMILIES = {
    "bert": _BERT,
    "roberta": _ROBERTA,
    "distilbert": _DISTILBERT,
    "xlm-roberta": _ROBERTA._replace(
        name="XLM-RoBERTa", backbone_class="XLMRobertaBackbone"
    ),
}


def unsupported(kind: str) -> ValueError:
    known = ", ".join(family.name for family in FAMILIES.values())
    return ValueError(f"it is a {kind} model, and the supported families are {known}")


def family_of(*class_names: str) -> Family:
    """Returns the family of a KerasHub class, given its name and its bases' names."""
    by_class = {family.backbone_class: family for family in FAMILIES.values()}
    for name in class_names:
        if name in by_class:
            return by_class[name]
    raise unsupported(class_names[0])


def check_backbone(backbone: Any) -> None:
    try:
        family_of(*(kind.__name__ for kind in type(backbone).__mro__))
    except ValueError as error:
        raise ValueError(f"Cannot use this `backbone`: {error}.") from None


def position_embedding(backbone: keras.Model) -> keras.Layer:
    return getattr(backbone, "embeddings", backbone).position_embedding


def segment_embedding(backbone: keras.Model) -> keras.Layer | None:
    return getattr(backbone, "segment_embedding", None)


def pooler(backbone: keras.Model) -> keras.Layer | None:
    return getattr(backbone, "pooled_dense", None)
