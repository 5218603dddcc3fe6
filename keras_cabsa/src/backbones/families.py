"""The table of KerasHub's text encoders, and where each keeps its parts.

Supporting another encoder is adding a row. XLNet has none: KerasHub 0.32 reshapes its
mask and positions where it should transpose them, so a row's output depends on its batch.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import keras


class Family(NamedTuple):
    """How one kind of encoder is built in KerasHub, and stored by `transformers`.

    A family without `block` is not read from checkpoints of `transformers`.

    Args:
        name: How messages call the family.
        backbone_class: The name of its class in `keras_hub.models`.
        prefix: What begins the encoder's weight names in a checkpoint with a head.
        block: What begins the weight names of the block with a given number.
        block_parts: For each layer of a KerasHub block, its name in a checkpoint.
        config_keys: For each of our settings, its key in `config.json`.
        masked_word_head: The stored names of that head's dense layer, its layer
            norm, and the owner of its output bias.
        positions_follow_padding: Whether stored positions start after the padding id.
        other_parts: For the name of each weight or layer outside the blocks, its name in
            a checkpoint, where that is not BERT's.
        config_defaults: What `transformers` assumes for a key that `config.json` lacks,
            where that is not as for BERT.
        required_config: The values of `config.json` that KerasHub's class has built in.
        has_bert_block: Whether our fast block computes its blocks. If not, the backbone
            runs through its own layers.
        padding_id: The token that stands for padding, for a backbone that takes no mask.
        reads_padding: Whether it cannot ignore padding, and so always gets full rows.
    """

    name: str
    backbone_class: str
    prefix: str = ""
    block: str = ""
    block_parts: Mapping[str, str] = {}
    config_keys: Mapping[str, str] = {}
    masked_word_head: tuple[str, str, str] = ("", "", "")
    positions_follow_padding: bool = False
    other_parts: Mapping[str, str] = {}
    config_defaults: Mapping[str, object] = {}
    required_config: Mapping[str, object] = {}
    has_bert_block: bool = True
    padding_id: int = 0
    reads_padding: bool = False


_SIZE_KEYS = {
    "vocabulary_size": "vocab_size",
    "num_layers": "num_hidden_layers",
    "num_heads": "num_attention_heads",
    "hidden_dim": "hidden_size",
    "intermediate_dim": "intermediate_size",
    "dropout": "hidden_dropout_prob",
    "activation": "hidden_act",
}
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
    config_keys=_SIZE_KEYS | {"num_segments": "type_vocab_size"},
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
    config_keys=_SIZE_KEYS,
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
        "vocabulary_size": "vocab_size",
        "num_layers": "n_layers",
        "num_heads": "n_heads",
        "hidden_dim": "dim",
        "intermediate_dim": "hidden_dim",
        "dropout": "dropout",
        "activation": "activation",
    },
    masked_word_head=("vocab_transform", "vocab_layer_norm", "vocab_projector"),
)
_ELECTRA = _BERT._replace(
    name="ELECTRA",
    backbone_class="ElectraBackbone",
    prefix="electra.",
    config_keys={
        "vocab_size": "vocab_size",
        "num_layers": "num_hidden_layers",
        "num_heads": "num_attention_heads",
        "hidden_dim": "hidden_size",
        "embedding_dim": "embedding_size",
        "intermediate_dim": "intermediate_size",
        "dropout": "hidden_dropout_prob",
        "activation": "hidden_act",
        "num_segments": "type_vocab_size",
    },
    masked_word_head=(
        "generator_predictions.dense",
        "generator_predictions.LayerNorm",
        "generator_lm_head",
    ),
    other_parts={"embeddings_projection": "embeddings_project"},
    config_defaults={"embedding_size": 128},
)
_ALBERT = Family(
    name="ALBERT",
    backbone_class="AlbertBackbone",
    prefix="albert.",
    block="encoder.albert_layer_groups.{}.albert_layers.0.",
    block_parts={
        "query": "attention.query",
        "key": "attention.key",
        "value": "attention.value",
        "attention_output": "attention.dense",
        "self_attention_layer_norm": "attention.LayerNorm",
        "feedforward_intermediate_dense": "ffn",
        "feedforward_output_dense": "ffn_output",
        "feedforward_layer_norm": "full_layer_layer_norm",
    },
    config_keys={
        **_BERT.config_keys,
        "embedding_dim": "embedding_size",
        "num_groups": "num_hidden_groups",
    },
    masked_word_head=("predictions.dense", "predictions.LayerNorm", "predictions"),
    other_parts={
        "embedding_projection": "encoder.embedding_hidden_mapping_in",
        "pooled_dense": "pooler",
    },
    config_defaults={"embedding_size": 128, "hidden_act": "gelu_new"},
    required_config={"inner_group_num": 1},
)
_DEBERTA_V3 = _BERT._replace(
    name="DeBERTa-v3",
    backbone_class="DebertaV3Backbone",
    prefix="deberta.",
    block_parts={
        **_BERT.block_parts,
        "query": "attention.self.query_proj",
        "key": "attention.self.key_proj",
        "value": "attention.self.value_proj",
    },
    config_keys=_SIZE_KEYS | {"bucket_size": "position_buckets"},
    other_parts={
        "rel_embedding": "encoder.rel_embeddings",
        "rel_embeddings_layer_norm": "encoder.LayerNorm",
    },
    config_defaults={
        "layer_norm_eps": 1e-7,
        "relative_attention": False,
        "share_att_key": False,
        "position_biased_input": True,
        "pos_att_type": [],
        "norm_rel_ebd": "none",
        "position_buckets": -1,
    },
    # DeBERTa-v2 has the same `model_type`, and differs by its convolution.
    required_config={
        "relative_attention": True,
        "share_att_key": True,
        "position_biased_input": False,
        "pos_att_type": ["c2p", "p2c"],
        "norm_rel_ebd": "layer_norm",
        "max_relative_positions": -1,
        "type_vocab_size": 0,
        "conv_kernel_size": 0,
    },
    has_bert_block=False,
)
# By the `model_type` of a checkpoint's `config.json`.
FAMILIES = {
    "bert": _BERT,
    "roberta": _ROBERTA,
    "distilbert": _DISTILBERT,
    "xlm-roberta": _ROBERTA._replace(
        name="XLM-RoBERTa", backbone_class="XLMRobertaBackbone"
    ),
    "electra": _ELECTRA,
    "albert": _ALBERT,
    "deberta-v2": _DEBERTA_V3,
    "roformer": Family("RoFormerV2", "RoformerV2Backbone", has_bert_block=False),
    "fnet": Family(
        "FNet", "FNetBackbone", has_bert_block=False, padding_id=3, reads_padding=True
    ),
}


def family_of_checkpoint(model_type: str) -> Family:
    """Returns the family of a `transformers` checkpoint, if we read such checkpoints."""
    readable = {key: family for key, family in FAMILIES.items() if family.block}
    if model_type not in readable:
        names = ", ".join(family.name for family in readable.values())
        raise ValueError(
            f"it is a {model_type} model, and the families that are read in the format "
            f"of `transformers` are {names}"
        )
    return readable[model_type]


def family_of_class(*class_names: str) -> Family:
    """Returns the family of a KerasHub class, given its name and its bases' names."""
    by_class = {family.backbone_class: family for family in FAMILIES.values()}
    for name in class_names:
        if name in by_class:
            return by_class[name]
    names = ", ".join(family.name for family in FAMILIES.values())
    raise ValueError(
        f"it is a {class_names[0]} model, and the supported text encoders are {names}"
    )


def family_of(backbone: keras.Model) -> Family:
    """Returns the family of a backbone, and refuses one that is no text encoder."""
    try:
        return family_of_class(*(base.__name__ for base in type(backbone).__mro__))
    except ValueError as error:
        raise ValueError(f"Cannot use this `backbone`: {error}.") from None


def blocks(backbone: keras.Model) -> list[keras.Layer]:
    """Returns each of a backbone's blocks once, from the lowest up."""
    return keras.tree.flatten(list(backbone.transformer_layers))


def block_order(backbone: keras.Model) -> list[int]:
    """Returns the indices in `blocks` in the order in which they run.

    ALBERT has groups of blocks, and runs each group several times.
    """
    group_size = getattr(backbone, "num_inner_repetitions", 1)
    num_groups = getattr(backbone, "num_groups", backbone.num_layers)
    order: list[int] = []
    for group in range(num_groups):
        for _ in range(backbone.num_layers // num_groups):
            order.extend(range(group * group_size, (group + 1) * group_size))
    return order


def position_embedding(backbone: keras.Model) -> keras.Layer:
    """Returns the table of positions, of a backbone that has BERT's kind of block."""
    return getattr(backbone, "embeddings", backbone).position_embedding


def segment_embedding(backbone: keras.Model) -> keras.Layer | None:
    """Returns the table that tells a pair's two segments apart, if there is one."""
    return getattr(backbone, "segment_embedding", None)


def embedding_projection(backbone: keras.Model) -> keras.Layer | None:
    """Returns the dense layer that widens narrow embeddings, if there is one."""
    return getattr(backbone, "embeddings_projection", None)


def pooler(backbone: keras.Model) -> keras.Layer | None:
    """Returns the dense layer on the first token, if there is one."""
    return getattr(backbone, "pooled_dense", None)


def max_tokens(backbone: keras.Model) -> float:
    """Returns the most tokens that a backbone reads, which may be infinite."""
    return getattr(backbone, "max_sequence_length", math.inf)
