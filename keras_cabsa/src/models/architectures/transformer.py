import keras
from keras import ops

from keras_cabsa import layers
from keras_cabsa.src.backbones import families
from keras_cabsa.src.models.architectures.architecture import complex_twins
from keras_cabsa.src.models.architectures.backbone_architecture import (
    ROBERTA,
    BackboneArchitecture,
    BackboneGraph,
)
from keras_cabsa.src.utils.backends import Tensor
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
    """

    takes_categories = True
    names = {
        "bert-spc": _BERT_SPC,
        "bert-ada": _BERT_SPC,
        "roberta-mlp": _ROBERTA_MLP,
        **complex_twins("c-bert", _BERT_SPC, "polar"),
        **complex_twins("c-roberta", _ROBERTA_MLP, "polar"),
    }

    def build_graph(
        self,
        graph: BackboneGraph,
        *,
        form: str | None = None,
        input_form: str = "sentence",
        pooling: str = "aspect",
        mlp: bool = False,
        hidden_dim: int = 300,
        token_dropout: float = 0.0,
        requests: bool = False,
        share_sentences: bool = True,
    ) -> None:
        """Wires the network in `graph`, with this model's own settings.

        Args:
            form: None for the real model, else "linear" or "polar".
            input_form, share_sentences: As in `BackboneGraph.encode`.
            pooling: The "first" token (through BERT's pooler), the "mean" of all
                tokens, or the maximum over the "aspect".
            mlp: Whether a ReLU layer as wide as the backbone follows the pooling.
            hidden_dim: The width of each part of the "linear" complex head.
            token_dropout: The rate on the backbone's output, before the pooling.
            requests: Whether to add a `layers.RequestHead`.
        """
        check_choice("form", form, (None, "linear", "polar"))
        check_choice("pooling", pooling, ("first", "mean", "aspect"))
        if input_form == "separate" and pooling == "aspect":
            raise ValueError('Separate sequences need "first" or "mean" `pooling`.')
        tokens = graph.encode(
            input_form, share_sentences=share_sentences, train_pooler=pooling == "first"
        )
        if token_dropout:
            tokens = keras.layers.Dropout(token_dropout, name="token_dropout")(tokens)
        x = _pool(graph, tokens, pooling)
        heads = []
        if requests:
            # What makes a request, such as "please", may be far from its aspect.
            mean = layers.MaskedPooling(name="whole")
            whole_text = mean(tokens, mask=graph.inputs["padding_mask"])
            heads.append(layers.RequestHead()(ops.concatenate([x, whole_text], axis=-1)))
        if mlp:
            x = keras.layers.Dropout(graph.dropout, name="mlp_dropout")(x)
            x = keras.layers.Dense(graph.backbone.hidden_dim, "relu", name="mlp")(x)
        if form:
            x = keras.layers.Dropout(graph.dropout, name="complex_dropout")(x)
            units = hidden_dim if form == "linear" else None
            x = layers.ComplexProjection(units, form=form, name="complex")(x)
            graph.classify(x, dropout=0.0, heads=heads)
        else:
            graph.classify(x, heads=heads)


def _pool(graph: BackboneGraph, tokens: Tensor, pooling: str) -> Tensor:
    """Returns one vector a row. Separate sequences are pooled apart, and then joined."""
    if pooling == "aspect":
        pool = layers.MaskedPooling("max", name="pooling")
        return pool(tokens, mask=graph.inputs["aspect_mask"])
    masks = [graph.inputs["padding_mask"]]
    if graph.preprocessor.input_form == "separate":
        in_aspect = graph.inputs["segment_ids"]
        in_sentence = graph.inputs["padding_mask"] - in_aspect
        masks = [in_sentence, in_aspect]
    pool = layers.MaskedPooling(pooling, name="pooling")
    pooled = [pool(tokens, mask=mask) for mask in masks]
    pooler = families.pooler(graph.backbone)
    if pooling == "first" and pooler is not None:
        pooled = [pooler(vector) for vector in pooled]
    return ops.concatenate(pooled, axis=-1) if len(pooled) > 1 else pooled[0]
