"""A ready model that answers from its converted graphs."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import joblib
import numpy as np

from keras_cabsa.src.data.findings import assembling
from keras_cabsa.src.data.findings.fields import Fields, Finding
from keras_cabsa.src.data.preprocessing.features import Encoded
from keras_cabsa.src.data.preprocessing.passages import encode_passages
from keras_cabsa.src.serving.int8.graphs import Graphs
from keras_cabsa.src.utils.atomic import AnyPath
from keras_cabsa.src.utils.folders import ENGLISH_MODELS, READY

_TOKENS_PER_BATCH = 512
_Arrays = dict[str, np.ndarray]
_Result = TypeVar("_Result")


def map_batches(
    lengths: np.ndarray, function: Callable[[np.ndarray], _Result]
) -> Iterator[tuple[np.ndarray, _Result]]:
    """Yields each batch's row indices and `function` of them, from one thread a core.

    A batch's rows have one length, so nothing is padded.
    """
    batches: list[np.ndarray] = []
    for length in np.unique(lengths)[::-1]:
        rows = np.flatnonzero(lengths == length)
        num_batches = math.ceil(len(rows) * length / _TOKENS_PER_BATCH)
        batches += np.array_split(rows, min(num_batches, len(rows)))
    pool = ThreadPoolExecutor(joblib.cpu_count())  # It heeds a container's quota.
    try:
        yield from zip(batches, pool.map(function, batches), strict=True)
    finally:
        pool.shutdown(cancel_futures=True)


class Int8Predictor:
    """Runs a finder's three graphs, as `Predictor` runs a Keras model's functions."""

    def __init__(self, graphs: Graphs, fields: Fields) -> None:
        self._graphs = graphs
        self._answer_width = len(fields.labels) + len(fields.predicted)

    def precision(self) -> str:
        return "int8"

    def describe_device(self) -> str:
        return "Running on the CPU with ONNX Runtime, in int8."

    def encode(self, features: _Arrays) -> _Arrays:
        """Returns the features, and among them the encoder's `tokens`."""
        return features | self._graphs.run("encode", features)

    def find(self, encoded: _Arrays) -> _Arrays:
        """Returns the spans that the finder sees in what `encode` gave."""
        return self._graphs.run("find", encoded)

    def label(self, encoded: _Arrays, spans: np.ndarray) -> np.ndarray:
        """Returns the answers for `spans`: rows of passage, first token and length."""
        if not len(spans):
            return np.zeros((0, self._answer_width), "float32")
        inputs = encoded | {"spans": spans.astype("int32")}
        return self._graphs.run("label", inputs)["answers"]

    def answers(
        self, encoded: Encoded, batch_size: int | None = None, verbose: Any = 0
    ) -> np.ndarray:
        """Returns every row's answers, in order, and encodes each sentence once.

        It chooses its own batches, and shows no progress.
        """
        sentence_of_row = encoded.first_equal_rows()
        sentences = np.unique(sentence_of_row)

        def answer(batch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            batch_sentences = sentences[batch]
            rows = np.flatnonzero(np.isin(sentence_of_row, batch_sentences))
            passages = np.searchsorted(batch_sentences, sentence_of_row[rows])
            aspect_mask = encoded.pad(rows)["aspect_mask"]
            first_tokens = aspect_mask.argmax(axis=1)
            spans = np.column_stack([passages, first_tokens, aspect_mask.sum(axis=1)])
            return rows, self.label(self.encode(encoded.pad(batch_sentences)), spans)

        answers = np.zeros((len(encoded), self._answer_width), "float32")
        for _, (rows, batch_answers) in map_batches(encoded.lengths[sentences], answer):
            answers[rows] = batch_answers
        return answers


class Int8Model:
    """A ready model in int8, with what `report` and `predict` use of a Keras one.

    Args:
        name: A ready model, such as "reviews-base".
        backbone: Where its base is, if not under its stored name.
    """

    finds_aspects = True

    def __init__(self, name: str, backbone: AnyPath | None = None) -> None:
        self._graphs = Graphs(
            f"{__package__}.converting",
            name,
            options=[] if backbone is None else [os.fspath(backbone)],
            files=[READY / name / "preset.json", READY / name / "weights.safetensors"],
        )
        description = self._graphs.description
        self.name: str = description["name"]
        self.labels: tuple[str, ...] = tuple(description["labels"])
        self.training_data: tuple[str, ...] = tuple(description["training_data"])
        self.reads_english_only = self.name in ENGLISH_MODELS
        self.fields = Fields(self.labels)
        self.preprocessor = self._graphs.preprocessor
        self.predictor = Int8Predictor(self._graphs, self.fields)

    def fingerprint(self) -> bytes:
        """Returns a hash of everything that can change this model's answers."""
        return self._graphs.key

    def analyze(
        self, texts: Sequence[str], *, questions: Sequence[str | None] | None = None
    ) -> list[list[Finding]]:
        """Returns each text's findings, as `AspectClassifier.analyze` does."""
        if questions is not None:
            return assembling.analyze_answers(self.analyze, texts, questions)
        passages = encode_passages(self.preprocessor, texts)

        def find_and_label(rows: np.ndarray) -> tuple[_Arrays, list[list[float]]]:
            encoded = self.predictor.encode(passages.encoded.pad(rows))
            found = self.predictor.find(encoded)
            answers = self.predictor.label(encoded, assembling.leading_spans(found))
            return found, answers.tolist()

        batches = map_batches(passages.encoded.lengths, find_and_label)
        results = ((rows, found, answers) for rows, (found, answers) in batches)
        return assembling.findings_from(self.fields, texts, passages, results)
