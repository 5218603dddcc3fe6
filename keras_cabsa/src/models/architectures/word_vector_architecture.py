"""The base of the models on frozen word vectors."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from keras_cabsa import layers
from keras_cabsa.src.data.datasets.vectors import WordVectors
from keras_cabsa.src.data.preprocessing.audio import AudioPreprocessor
from keras_cabsa.src.data.preprocessing.preprocessor import Preprocessor
from keras_cabsa.src.data.preprocessing.tokenizers import WordTokenizer
from keras_cabsa.src.models.architectures.architecture import (
    Architecture,
    Graph,
    Settings,
)
from keras_cabsa.src.models.training.optimizer import OptimizerSettings
from keras_cabsa.src.utils.backends import Tensor

MAX_ASPECT_STEPS = 12
# Padding and unknown words have the first two ids, and vectors of zeros.
_RESERVED_IDS = 2
_POSCE_GAIN = 3.0


class WordVectorGraph(Graph):
    """What `WordVectorArchitecture.build_graph` gets: call `embed`, and then `classify`.

    Args:
        num_classes: The number of labels.
        vectors, dropout, posce, max_length: As in `WordVectorArchitecture`.

    Attributes:
        padding_mask: The input that is 1 on each word, and 0 on padding.
    """

    def __init__(
        self,
        num_classes: int,
        vectors: WordVectors,
        *,
        dropout: float,
        posce: bool,
        max_length: int,
    ) -> None:
        super().__init__(num_classes, dropout)
        self._vectors = vectors
        self._has_posce = posce
        tokenizer = WordTokenizer(vectors.words)
        self.preprocessor = Preprocessor(tokenizer, max_length=max_length)
        self.padding_mask = self.inputs["padding_mask"]

    def embed(self, form: str | None = None, *, normalize: bool = False) -> Tensor:
        """Returns the words' vectors after dropout and PosCE: `(batch, steps, width)`.

        Args:
            form: None for real vectors. With a form of `layers.ComplexEmbedding`, the
                result is a `(real, imaginary)` pair.
            normalize: Whether complex words get unit length.
        """
        if normalize and not form:
            raise ValueError("`normalize` applies to complex models only.")
        matrix = np.asarray(self._vectors.matrix, "float32")
        matrix = np.pad(matrix, ((_RESERVED_IDS, 0), (0, 0)))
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
        dropout = keras.layers.Dropout(self.dropout, name="embedding_dropout")
        words = keras.tree.map_structure(dropout, embedding(self.inputs["token_ids"]))
        if not self._has_posce:
            return words
        posce = layers.PosCEEmbedding(
            self.preprocessor.max_length, gain=_POSCE_GAIN, name="posce"
        )
        return posce(words, self.inputs["aspect_mask"], self.inputs["word_ids"])

    def aspect_mean(self, words: Tensor) -> Tensor:
        """Returns the mean of the aspect's `words`, real or complex: `(batch, width)`."""
        pool = layers.MaskedPooling(name="aspect")
        mask = self.inputs["aspect_mask"]
        return keras.tree.map_structure(lambda part: pool(part, mask=mask), words)

    def beside_aspect(self, words: Tensor) -> Tensor:
        """Returns each of `words` with the aspect's mean beside it."""
        # Adding zeros repeats the mean for a number of steps that is not yet known.
        repeated = self.aspect_mean(words)[:, None] + 0 * words
        return keras.layers.Concatenate(name="beside_aspect")([words, repeated])

    def bidirectional_states(
        self, words: Tensor, units: int
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Returns BiLSTM states of the sentence and of the aspect, and the latter's mask.

        Args:
            words: From `embed`.
            units: The width of each direction's state.
        """
        gather = layers.GatherSteps(MAX_ASPECT_STEPS, name="aspect_words")
        aspect_words, aspect_mask = gather(words, self.inputs["aspect_mask"])
        sentence_lstm = layers.BidirectionalLSTM(units, name="sentence_lstm")
        sentence_states = sentence_lstm(words, self.padding_mask)
        aspect_lstm = layers.BidirectionalLSTM(units, name="aspect_lstm")
        aspect_states = aspect_lstm(aspect_words, aspect_mask)
        return sentence_states, aspect_states, aspect_mask

    def speech(self, max_seconds: float, frame_stride: int) -> tuple[Tensor, Tensor]:
        """Makes the model read each row's sound, and returns its frames and their mask.

        Args:
            max_seconds: How much of each sound is read.
            frame_stride: Keeps one of this many 10 ms frames.
        """
        self.preprocessor = AudioPreprocessor(
            self.preprocessor.tokenizer,
            max_length=self.preprocessor.max_length,
            max_seconds=max_seconds,
        )
        features = layers.SpeechFeatures(frame_stride, name="speech")
        return features(self.inputs["waveform"], self.inputs["waveform_length"])


class WordVectorArchitecture(Architecture):
    """The base class of a named network on frozen word vectors, ours or yours.

    A subclass sets `names` and writes `build_graph`, which gets a `WordVectorGraph`.
    That method's keyword arguments are further settings.

    Args:
        vectors: The vocabulary and its frozen vectors.
        labels: The names of the classes, in order.
        dropout: The rate on the words' vectors, and before the classifier.
        posce: Whether to add the layer that `callbacks.PosCE` updates.
        max_length: The most tokens read. A longer text is cut round the aspect.
    """

    default_batch_size = 32
    default_epochs = 12
    default_learning_rate = 2e-3

    def __init__(
        self,
        vectors: WordVectors,
        labels: Sequence[str],
        *,
        dropout: float = 0.5,
        posce: bool = False,
        max_length: int = 128,
        **kwargs: Any,
    ) -> None:
        settings: Settings = {
            "dropout": dropout,
            "posce": posce,
            "max_length": max_length,
        }
        graph = WordVectorGraph(len(labels), vectors, **settings)
        # The matrix itself is stored among the weights.
        width = np.shape(vectors.matrix)[1]
        settings["vectors"] = {"words": list(vectors.words), "width": width}
        super().__init__(graph, labels, settings, **kwargs)

    def default_optimizer_settings(self) -> OptimizerSettings:
        """Returns the optimizer's settings for a network that trains from nothing."""
        # At the full rate, the maps of the complex embedding scramble the vectors.
        return OptimizerSettings(
            learning_rate=self.default_learning_rate,
            warmup=0.05,
            rate_scales={"_map": 0.05},
        )

    @classmethod
    def _deserialize_arguments(cls, config: Settings) -> Settings:
        words = config["vectors"]["words"]
        matrix = np.zeros((len(words), config["vectors"]["width"]), "float32")
        return config | {"vectors": WordVectors(words, matrix)}
