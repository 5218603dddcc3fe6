"""What the models on word vectors share."""

from typing import Any

import keras
import numpy as np

from keras_cabsa import layers
from keras_cabsa.src.data.datasets.vectors import WordVectors
from keras_cabsa.src.data.preprocessing.audio import AudioPreprocessor
from keras_cabsa.src.data.preprocessing.features import FeatureInputs
from keras_cabsa.src.data.preprocessing.preprocessor import Preprocessor
from keras_cabsa.src.data.preprocessing.tokenizers import WordTokenizer
from keras_cabsa.src.models.architectures.architecture import Architecture
from keras_cabsa.src.models.training.optimizer import OptimizerSettings
from keras_cabsa.src.utils.backends import Tensor

MAX_ASPECT_STEPS = 12


class WordVectorArchitecture(Architecture):
    default_batch_size = 32
    default_epochs = 12
    default_learning_rate = 2e-3

    def default_optimizer_settings(self) -> OptimizerSettings:
        # At the full rate, the maps of the complex embedding scramble the vectors.
        rate, scales = self.default_learning_rate, {"_map": 0.05}
        return OptimizerSettings(learning_rate=rate, warmup=0.05, rate_scales=scales)


class WordInputs:
    """The start of a network on frozen vectors: its inputs and embedded words.

    Attributes:
        words: `(batch, steps, width)` after dropout and PosCE, or a pair of them
            if `form` names a complex embedding.
    """

    def __init__(
        self,
        vectors: WordVectors,
        *,
        dropout: float,
        posce: bool,
        max_length: int,
        form: str | None = None,
        normalize: bool = False,
        max_seconds: float | None = None,
    ) -> None:
        if normalize and not form:
            raise ValueError("`normalize` applies to complex models only.")
        tokenizer = WordTokenizer(vectors.words)
        self.preprocessor = Preprocessor(tokenizer, max_length=max_length)
        if max_seconds is not None:
            self.preprocessor = AudioPreprocessor(
                tokenizer, max_length=max_length, max_seconds=max_seconds
            )
        self.inputs = inputs = FeatureInputs()
        self.mask = inputs["padding_mask"]
        # Padding and unknown words are zero.
        matrix = np.pad(np.asarray(vectors.matrix, "float32"), ((2, 0), (0, 0)))
        self.settings = {
            "vectors": {"words": list(vectors.words), "width": matrix.shape[1]},
            "dropout": dropout,
            "posce": posce,
            "max_length": max_length,
        }
        if form:
            embedding = layers.ComplexEmbedding(
                *matrix.shape,
                vectors=matrix,
                form=form,
                normalize=normalize,
                mask_zero=False,
                name="embedding",
            )
        else:
            embedding = keras.layers.Embedding(
                *matrix.shape, weights=matrix, trainable=False, name="embedding"
            )
        drop = keras.layers.Dropout(dropout, name="embedding_dropout")
        self.words = keras.tree.map_structure(drop, embedding(inputs["token_ids"]))
        if posce:
            self.words = layers.PosCEEmbedding(max_length, gain=3.0, name="posce")(
                self.words, inputs["aspect_mask"], inputs["word_ids"]
            )

    def aspect(self) -> Any:
        """Returns the mean of the aspect's embeddings."""
        pool = layers.MaskedPooling(name="aspect")
        mask = self.inputs["aspect_mask"]
        return keras.tree.map_structure(lambda x: pool(x, mask=mask), self.words)

    def beside_aspect(self) -> Tensor:
        """Returns each word's embedding with the aspect's mean beside it."""
        repeated = self.aspect()[:, None] + 0 * self.words
        return keras.layers.Concatenate(name="beside_aspect")([self.words, repeated])

    def bidirectional_states(self, units: int) -> tuple[Tensor, Tensor, Tensor]:
        """Returns BiLSTM states of the sentence and the aspect, and the latter's mask."""
        gather = layers.GatherSteps(MAX_ASPECT_STEPS, name="aspect_words")
        aspect, shown = gather(self.words, self.inputs["aspect_mask"])
        return (
            layers.BidirectionalLSTM(units, name="sentence_lstm")(self.words, self.mask),
            layers.BidirectionalLSTM(units, name="aspect_lstm")(aspect, shown),
            shown,
        )

    def speech(self, stride: int) -> tuple[Tensor, Tensor]:
        """Returns the sound's frames and their mask."""
        features = layers.SpeechFeatures(stride, name="speech")
        return features(self.inputs["waveform"], self.inputs["waveform_length"])
