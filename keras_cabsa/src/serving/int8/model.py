"""A ready model and a topic encoder that answer from their converted graphs."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from keras_cabsa import preprocessing
from keras_cabsa.src.data.datasets.dataset import AspectDataset, Example
from keras_cabsa.src.data.findings import assembling
from keras_cabsa.src.data.findings.assembling import analyze_answers
from keras_cabsa.src.data.findings.fields import Fields, Finding
from keras_cabsa.src.data.preprocessing.features import Encoded
from keras_cabsa.src.data.preprocessing.passages import encode_passages
from keras_cabsa.src.serving.int8.sessions import Graphs
from keras_cabsa.src.utils.folders import ENGLISH_MODELS, READY

_TOKENS_AT_ONCE = 512


def _preprocessor(config: dict[str, Any]) -> preprocessing.Preprocessor:
    kind, settings = config["tokenizer"]
    tokenizer = getattr(preprocessing, kind).from_config(settings)
    return preprocessing.Preprocessor(**config | {"tokenizer": tokenizer})


def _in_batches(lengths: np.ndarray, work: Callable[[np.ndarray], Any]) -> Iterator[Any]:
    """Yields rows of one length, so that nothing is padded, and `work` of them."""
    batches: list[np.ndarray] = []
    for length in np.unique(lengths)[::-1]:
        rows = np.flatnonzero(lengths == length)
        batches += np.array_split(
            rows, min(-(-len(rows) * length // _TOKENS_AT_ONCE), len(rows))
        )
    cores = (
        len(os.sched_getaffinity(0))
        if hasattr(os, "sched_getaffinity")
        else os.cpu_count()
    )
    pool = ThreadPoolExecutor(cores)
    try:
        yield from zip(batches, pool.map(work, batches), strict=True)
    finally:
        pool.shutdown(cancel_futures=True)


class Int8Model:
    """Has what `report` and `predict` use of an `AspectClassifier` and its predictor."""

    finds_aspects = True

    def __init__(self, name: str, backbone: Any = None) -> None:
        base = [] if backbone is None else [os.fspath(backbone)]
        files = (READY / name / x for x in ("preset.json", "weights.safetensors"))
        self._graphs = Graphs(["finder", name, *base], files)
        about = self._graphs.description
        self.name, self.labels = about["name"], tuple(about["labels"])
        self.training_data, self.fields = (
            tuple(about["training_data"]),
            Fields(self.labels),
        )
        self.preprocessor = _preprocessor(about["preprocessor"])
        self.reads_english_only = self.name in ENGLISH_MODELS
        self.predictor = self

    def fingerprint(self) -> bytes:
        return self._graphs.key

    def precision(self) -> str:
        return "int8"

    def describe_device(self) -> str:
        return "Running on the CPU with ONNX Runtime, in int8."

    def _labelled(self, features: Any, spans: np.ndarray) -> np.ndarray:
        return self._graphs.run("label", features | {"spans": spans.astype("int32")})[
            "answers"
        ]

    def answers(self, encoded: Encoded, *_: Any) -> np.ndarray:
        """Is as `Predictor.answers`."""
        leaders = encoded.first_equal_rows()
        distinct = np.unique(leaders)

        def work(items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            features = encoded.pad(distinct[items])
            rows = np.flatnonzero(np.isin(leaders, distinct[items]))
            marks = encoded.pad(rows)["aspect_mask"]
            places = np.searchsorted(distinct[items], leaders[rows])
            spans = np.c_[places, marks.argmax(axis=1), marks.sum(axis=1)]
            return rows, self._labelled(
                features | self._graphs.run("encode", features), spans
            )

        answers = np.zeros(
            (len(encoded), len(self.labels) + len(self.fields.predicted)), "f"
        )
        for _items, (rows, numbers) in _in_batches(encoded.lengths[distinct], work):
            answers[rows] = numbers
        return answers

    def analyze(self, texts: Sequence[str], questions: Any = None) -> list[list[Finding]]:
        if questions is not None:
            return analyze_answers(self.analyze, texts, questions)
        passages = encode_passages(self.preprocessor, texts)

        def work(rows: np.ndarray) -> Any:
            features = passages.encoded.pad(rows)
            features |= self._graphs.run("encode", features)
            found = self._graphs.run("find", features)
            spans = assembling.leading_spans(found)
            return found, self._labelled(features, spans).tolist() if len(spans) else []

        batches = _in_batches(passages.encoded.lengths, work)
        results = ((rows, found, numbers) for rows, (found, numbers) in batches)
        return assembling.findings_from(self.fields, texts, passages, results)


class Int8Encoder:
    """Is as `PhraseEncoder`, for one whose commit is pinned."""

    def __init__(self, name: str) -> None:
        self._graphs = Graphs(["encoder", name])
        self.fingerprint = self._graphs.key
        self._reader = _preprocessor(self._graphs.description["preprocessor"])

    def __call__(self, phrases: Sequence[str]) -> np.ndarray:
        encoded = self._reader.encode(AspectDataset(Example(x, 0, 0) for x in phrases))
        vectors: list[Any] = [None] * len(phrases)
        for rows, outputs in _in_batches(
            encoded.lengths, lambda x: self._graphs.run("embed", encoded.pad(x))
        ):
            for row, vector in zip(rows, outputs["vectors"], strict=True):
                vectors[row] = vector
        return np.array(vectors)
