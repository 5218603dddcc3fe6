from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np

from keras_cabsa import backends, layers
from keras_cabsa.backends import Tensor
from keras_cabsa.datasets.dataset import AspectDataset
from keras_cabsa.layers.functions import check_choice, serializable
from keras_cabsa.models.architecture import classifier_head
from keras_cabsa.models.backbone_models import BackboneArchitecture, BackboneInputs
from keras_cabsa.preprocessing import Batches, Preprocessor


@serializable
class TransformerClassifier(BackboneArchitecture):
    """`bert-spc`, `roberta-mlp` and, with a complex head, `c-bert` and `c-roberta`.

    From Song et al. (2019), Dai et al. (2021), and Zhao, Hou and Xu (2022),
    Sec. 4.3.3. The complex head is two linear maps before a linear classifier, so
    it can express no more than the real one. Unlike the papers, we freeze the token
    embedding and let the rate decay, and BERT-SPC pools the aspect, which validated
    better than its `pooling="first"` and tells two occurrences of a word apart.

    Args:
        backbone: A KerasHub BERT or RoBERTa backbone, which `fit` changes in place.
        tokenizer: The backbone's, from KerasHub or `preprocessing`.
        form: None for the real model, else "linear" or "polar".
        input_form: "sentence", "pair" or "separate", as in `Preprocessor`.
        pooling: The "first" token (through BERT's pooler), the "mean" of all
            tokens, or the maximum over the "aspect".
        mlp: Whether a ReLU layer as wide as the backbone follows the pooling.
        hidden_dim: The width of each part of the "linear" complex head.
        train_embeddings: Whether to fine-tune the token embedding too.
        training_dtype: As in `layers.BackboneEncoder`.
        share_sentences: Whether a sentence's rows train in one batch and are encoded
            once, where the backbone sees no aspect and XLA is off.
    """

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
        posce: bool = False,
        max_length: int = 128,
        train_embeddings: bool = False,
        training_dtype: str = "auto",
        share_sentences: bool = True,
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
            backbone, preprocessor, posce=posce, train_embeddings=train_embeddings,
            training_dtype=training_dtype, uses_pooler=pooling == "first",
        )  # fmt: skip
        masks = [text.inputs["aspect_mask" if pooling == "aspect" else "padding_mask"]]
        if input_form == "separate":
            second = text.inputs["segment_ids"]
            masks = [masks[0] - second, second]
        mode = "max" if pooling == "aspect" else pooling
        pool = layers.MaskedPooling(mode, name="pooling")
        pooled = [pool(text.tokens, mask=mask) for mask in masks]
        if pooling == "first" and text.encoder.is_bert:
            pooled = [backbone.pooled_dense(each) for each in pooled]
        x = keras.ops.concatenate(pooled, axis=-1) if len(pooled) > 1 else pooled[0]
        if mlp:
            x = keras.layers.Dropout(dropout, name="mlp_dropout")(x)
            x = keras.layers.Dense(backbone.hidden_dim, "relu", name="mlp")(x)
        if form:
            x = keras.layers.Dropout(dropout, name="complex_dropout")(x)
            units = hidden_dim if form == "linear" else None
            x = layers.ComplexProjection(units, form=form, name="complex")(x)
        outputs = classifier_head(x, len(labels), 0.0 if form else dropout)
        super().__init__(
            text.inputs, outputs, preprocessor=preprocessor, labels=labels, **kwargs
        )
        self.remember(locals())
        self._share_rows()

    @property
    def _backbone_sees_aspect(self) -> bool:
        has_posce = self.get_layer("encoder").posce is not None
        return has_posce or self.preprocessor.input_form != "sentence"

    def compile(self, *args: Any, **kwargs: Any) -> None:
        super().compile(*args, **kwargs)
        self._share_rows()

    def _share_rows(self) -> None:
        wanted = self._state.arguments.get("share_sentences", False)
        can_share = not (self._backbone_sees_aspect or self.jit_compile)
        self.get_layer("encoder").shares_rows = wanted and can_share

    def batches(
        self, rows: AspectDataset, weights: np.ndarray | None = None, **options: Any
    ) -> Batches:
        together = self.get_layer("encoder").shares_rows
        return super().batches(rows, weights, together=together, **options)

    def _run_rows(self, features: Mapping[str, np.ndarray]) -> Tensor:
        """Encodes a sentence once for all its aspects, if the backbone sees none."""
        encoder = self.get_layer("encoder")
        if self._backbone_sees_aspect or backends.compiles_each_shape():
            return self.run_features(features)
        shared = {name: features[name] for name in encoder.feature_names}
        _, first, sentence = np.unique(
            np.hstack(list(shared.values())), True, True, axis=0
        )
        mask = "aspect_mask" if "aspect_mask" in features else "padding_mask"

        def run(shared: Any, sentence: Tensor, selected: Tensor) -> Tensor:
            tokens = keras.ops.take(encoder(shared, training=False), sentence, axis=0)
            x = self.get_layer("pooling")(tokens, mask=selected)
            for layer in self.layers[self.layers.index(self.get_layer("pooling")) + 1 :]:
                x = layer(list(x) if isinstance(x, tuple) else x)
            return x

        shared = {name: x[first] for name, x in shared.items()}
        return self.compile_once("shared", run)(shared, sentence, features[mask])
