from collections.abc import Sequence
from typing import Any

import keras

from keras_cabsa import layers
from keras_cabsa.src.backbones import families
from keras_cabsa.src.data.preprocessing.preprocessor import Preprocessor
from keras_cabsa.src.models.architectures.architecture import (
    classifier_head,
    complex_twins,
)
from keras_cabsa.src.models.architectures.backbone_architecture import (
    ROBERTA,
    BackboneArchitecture,
    BackboneInputs,
)
from keras_cabsa.src.utils.checks import check_choice
from keras_cabsa.src.utils.registration import serializable

_BERT_SPC = {"input_form": "pair"}
_ROBERTA_MLP = {"mlp": True, "backbone": ROBERTA}


@serializable
class TransformerClassifier(BackboneArchitecture):
    """`bert-spc`, `roberta-mlp` and, with a complex head, `c-bert` and `c-roberta`.

    From Song et al. (2019), Dai et al. (2021), and Zhao, Hou and Xu (2022),
    Sec. 4.3.3. The complex head is two linear maps before a linear classifier, so
    it can express no more than the real one. Unlike the papers, we freeze the token
    embedding and let the rate decay, and BERT-SPC pools the aspect, which validated
    better than its `pooling="first"` and tells two occurrences of a word apart.

    Args:
        backbone: A KerasHub backbone of one of `backbones.FAMILIES`, which `fit`
            changes in place.
        tokenizer: The backbone's, from KerasHub or `preprocessing`.
        form: None for the real model, else "linear" or "polar".
        input_form: "sentence", "pair" or "separate", as in `Preprocessor`.
        pooling: The "first" token (through BERT's pooler), the "mean" of all
            tokens, or the maximum over the "aspect".
        mlp: Whether a ReLU layer as wide as the backbone follows the pooling.
        hidden_dim: The width of each part of the "linear" complex head.
        train_embeddings: Whether to fine-tune the token embedding too.
        training_dtype, lora_rank, frozen_blocks: As in `layers.BackboneEncoder`.
        share_sentences: Whether a sentence's rows train in one batch and are encoded
            once, where the backbone sees no aspect.
        labels: The names of the classes, in order.
        dropout: The rate in our own layers.
        token_dropout: The rate on the backbone's output, before the pooling.
        posce: Whether to add the layer that `callbacks.PosCE` updates.
        requests: Whether to add a `layers.RequestHead`.
        max_length: The most tokens read. A longer text is cut round the aspect.
    """

    takes_categories = True
    names = {
        "bert-spc": _BERT_SPC,
        "bert-ada": _BERT_SPC,
        "roberta-mlp": _ROBERTA_MLP,
        **complex_twins("c-bert", _BERT_SPC, "polar"),
        **complex_twins("c-roberta", _ROBERTA_MLP, "polar"),
    }

    def __init__(
        self,
        backbone: keras.Model,
        tokenizer: Any,
        labels: Sequence[str],
        *,
        form: str | None = None,
        input_form: str = "sentence",
        pooling: str = "aspect",
        mlp: bool = False,
        hidden_dim: int = 300,
        dropout: float = 0.1,
        token_dropout: float = 0.0,
        posce: bool = False,
        requests: bool = False,
        max_length: int = 128,
        train_embeddings: bool = False,
        training_dtype: str = "auto",
        share_sentences: bool = True,
        lora_rank: int | None = None,
        frozen_blocks: int = 0,
        **kwargs: Any,
    ) -> None:
        check_choice("form", form, (None, "linear", "polar"))
        check_choice("pooling", pooling, ("first", "mean", "aspect"))
        if input_form == "separate" and pooling == "aspect":
            raise ValueError('Separate sequences need "first" or "mean" `pooling`.')
        preprocessor = Preprocessor(
            tokenizer, input_form=input_form, max_length=max_length
        )
        text = BackboneInputs(
            backbone,
            preprocessor,
            posce=posce,
            train_embeddings=train_embeddings,
            training_dtype=training_dtype,
            lora_rank=lora_rank,
            frozen_blocks=frozen_blocks,
            share_sentences=share_sentences,
            uses_pooler=pooling == "first",
        )
        masks = [text.inputs["aspect_mask" if pooling == "aspect" else "padding_mask"]]
        if input_form == "separate":
            second = text.inputs["segment_ids"]
            masks = [masks[0] - second, second]
        mode = "max" if pooling == "aspect" else pooling
        pool = layers.MaskedPooling(mode, name="pooling")
        tokens = text.tokens
        if token_dropout:
            tokens = keras.layers.Dropout(token_dropout, name="token_dropout")(tokens)
        pooled = [pool(tokens, mask=mask) for mask in masks]
        if pooling == "first" and (pooler := families.pooler(backbone)):
            pooled = [pooler(each) for each in pooled]
        x = keras.ops.concatenate(pooled, axis=-1) if len(pooled) > 1 else pooled[0]
        heads = []
        if (
            requests
        ):  # What makes a request, such as "please", may be far from its aspect.
            whole = layers.MaskedPooling(name="whole")(
                tokens, mask=text.inputs["padding_mask"]
            )
            heads.append(layers.RequestHead()(keras.ops.concatenate([x, whole], axis=-1)))
        if mlp:
            x = keras.layers.Dropout(dropout, name="mlp_dropout")(x)
            x = keras.layers.Dense(backbone.hidden_dim, "relu", name="mlp")(x)
        if form:
            x = keras.layers.Dropout(dropout, name="complex_dropout")(x)
            units = hidden_dim if form == "linear" else None
            x = layers.ComplexProjection(units, form=form, name="complex")(x)
        outputs = classifier_head(x, len(labels), 0.0 if form else dropout)
        settings = {
            "form": form,
            "input_form": input_form,
            "pooling": pooling,
            "mlp": mlp,
            "hidden_dim": hidden_dim,
            "dropout": dropout,
            "token_dropout": token_dropout,
            "requests": requests,
        }
        super().__init__(text, [outputs, *heads], labels, settings, **kwargs)
