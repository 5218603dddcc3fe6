"""Writes the SavedModel of a float32 model on the TensorFlow backend."""

import json
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

import keras_cabsa
from keras_cabsa.src.data.preprocessing.audio import AudioPreprocessor
from keras_cabsa.src.data.preprocessing.features import AUDIO_FEATURES
from keras_cabsa.src.data.preprocessing.sentence_piece import SentencePieceTokenizer
from keras_cabsa.src.data.text.spans import MAX_ASPECT_LENGTH, MAX_TEXT_LENGTH
from keras_cabsa.src.models.aspect_classifier import AspectClassifier
from keras_cabsa.src.models.storage.weights import weights_digest
from keras_cabsa.src.serving.graph import categories as graph_categories
from keras_cabsa.src.serving.graph import fields as graph_fields
from keras_cabsa.src.serving.graph import finding as graph_finding
from keras_cabsa.src.serving.graph.batches import by_length
from keras_cabsa.src.serving.graph.finding import Outputs
from keras_cabsa.src.serving.graph.preprocessor import GraphPreprocessor
from keras_cabsa.src.serving.graph.text import GraphText, Texts, is_inside_word
from keras_cabsa.src.serving.versions import write_description
from keras_cabsa.src.utils.sound import SAMPLE_RATE

_WARMUP_TEXT = "The crème brûlée was unforgettable, but the service was slow."
_WARMUP_ASPECT = "service"
_WARMUP_SAMPLES = 1600
# From some rows' texts and indices to the start and the end of each one's aspect.
_Locate = Callable[[Texts, tf.Tensor], tuple[tf.Tensor, tf.Tensor]]


class Endpoints:
    """The signatures. A bad row is answered as not found, and fails no other.

    For a model that takes sound, `audio` is the waveforms and then their lengths.
    """

    def __init__(self, model: AspectClassifier) -> None:
        self.model = model
        self.text = GraphText.shared()
        self.fields = graph_fields.served(model.fields.answer)
        self.preprocessor = GraphPreprocessor(model.preprocessor)
        self.description = _description(model)
        model.predictor.refresh()

    def serving_default(
        self, text: tf.Tensor, aspect: tf.Tensor, *audio: tf.Tensor
    ) -> Outputs:
        """Classifies each text's aspect, which is given by its words."""
        text, aspect = _as_rows(text=text, aspect=aspect)
        if self.model.categories:
            return graph_categories.classify(self.model, self.preprocessor, text, aspect)

        def locate(texts: Texts, rows: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            return self.text.locate(texts, tf.gather(aspect, rows))

        return self._classify(text, locate, audio)

    def spans(
        self, text: tf.Tensor, start: tf.Tensor, end: tf.Tensor, *audio: tf.Tensor
    ) -> Outputs:
        """Classifies each text's aspect, which is given by its offsets."""
        text, start, end = _as_rows(text=text, start=start, end=end)

        def locate(texts: Texts, rows: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            return tf.gather(start, rows), tf.gather(end, rows)

        return self._classify(text, locate, audio)

    def analyze(self, text: tf.Tensor) -> Outputs:
        """Finds and classifies the aspects of bare texts."""
        (text,) = _as_rows(text=text)
        find = graph_finding.find_aspects
        if self.model.categories:
            find = graph_categories.find_categories
        return graph_finding.analyze(self.model, self.preprocessor, text, find)

    def describe(self, text: tf.Tensor) -> Outputs:
        """Gives the description as JSON for each row, since a server sends no files."""
        return {"description": tf.fill([tf.size(text)], json.dumps(self.description))}

    def _classify(
        self, text: tf.Tensor, locate: _Locate, audio: Sequence[tf.Tensor]
    ) -> Outputs:
        if audio:
            waveforms, lengths = audio
            num_rows = tf.size(text)
            waveforms = tf.reshape(waveforms, [num_rows, tf.shape(waveforms)[1]])
            audio = [waveforms, tf.reshape(lengths, [num_rows])]

        def run(rows: tf.Tensor) -> Outputs:
            texts = self.text.decode(tf.gather(text, rows))
            start, end = locate(texts, rows)
            batch_audio = [tf.gather(each, rows) for each in audio]
            return self._classify_batch(texts, start, end, batch_audio)

        empty = {field.name: graph_fields.no_rows(field) for field in self.fields}
        return by_length(tf.strings.length(text), run, empty)

    def _classify_batch(
        self, texts: Texts, start: tf.Tensor, end: tf.Tensor, audio: Sequence[tf.Tensor]
    ) -> Outputs:
        found = self.text.is_usable(texts, start, end)
        start = tf.where(found, start, 0)
        end = tf.where(found, end, 0)
        features = self.preprocessor(texts, start, end)
        truncated = features.pop("truncated")
        preprocessor = self.model.preprocessor
        if isinstance(preprocessor, AudioPreprocessor):
            waveforms, lengths = audio
            audio_features, is_audible = _audio_features(
                waveforms, lengths, preprocessor.max_samples
            )
            features |= audio_features
            found &= is_audible
            truncated |= lengths > audio_features["waveform_length"]
        answers = self.model.predictor.forward(features, deduplicate_rows=True)
        values = graph_fields.decoded(self.model.fields, answers) | {
            "start": start,
            "end": end,
            "found": found,
            "truncated": truncated,
            "inside_word": is_inside_word(texts, start, end),
        }
        return graph_fields.where_found(self.fields, values)


def _as_rows(**inputs: tf.Tensor) -> list[tf.Tensor]:
    """Flattens the inputs, and fails the request unless they have the same size.

    Clients choose shapes freely, and a mismatch must neither drop nor invent rows.
    """
    # The graph's optimizer trusts the signature, and would drop a reshape to one axis.
    columns = [tf.reshape(tensor, [-1, 1])[:, 0] for tensor in inputs.values()]
    sizes = tf.stack([tf.size(column) for column in columns])
    message = f"{', '.join(inputs)} must each have one value a row. Their sizes are"
    check = tf.debugging.Assert(tf.reduce_all(sizes == sizes[0]), [message, sizes])
    with tf.control_dependencies([check]):
        return [tf.identity(column) for column in columns]


def _audio_features(
    waveforms: tf.Tensor, lengths: tf.Tensor, max_samples: int
) -> tuple[dict[str, tf.Tensor], tf.Tensor]:
    """Returns the features as Python makes them, and which rows are usable."""
    fits = (lengths > 0) & (lengths <= tf.shape(waveforms)[1])
    waveforms = waveforms[:, :max_samples]
    width = tf.shape(waveforms)[1]
    lengths = tf.clip_by_value(lengths, 0, width)
    is_padding = tf.range(width) >= lengths[:, None]
    is_finite = tf.math.is_finite(waveforms)
    waveforms = tf.clip_by_value(tf.where(is_finite, waveforms, 0.0), -1.0, 1.0)
    features = {"waveform": waveforms, "waveform_length": lengths}
    return features, fits & tf.reduce_all(is_finite | is_padding, axis=1)


def write(model: AspectClassifier, folder: Path) -> None:
    """Writes the graph and its weights, and beside them the warm-up and `model.json`."""
    endpoints = Endpoints(model)
    has_audio = isinstance(model.preprocessor, AudioPreprocessor)
    audio_specs = []
    if has_audio:
        for name, (shape, dtype) in AUDIO_FEATURES.items():
            audio_specs.append(tf.TensorSpec([None, *shape], dtype, name))
    archive = keras.export.ExportArchive()
    # Tracking the model too would store each weight twice.
    archive.track(endpoints.preprocessor)
    signatures = {
        "serving_default": {"text": tf.string, "aspect": tf.string},
        "spans": {"text": tf.string, "start": tf.int32, "end": tf.int32},
    }
    if model.categories:
        del signatures["spans"]
    if model.finds_aspects:
        signatures["analyze"] = {"text": tf.string}
    signatures["describe"] = {"text": tf.string}
    for name, inputs in signatures.items():
        specs = [tf.TensorSpec([None], dtype, key) for key, dtype in inputs.items()]
        if name != "describe":
            specs += audio_specs
        archive.add_endpoint(name, getattr(endpoints, name), specs)
    try:
        archive.write_out(str(folder), verbose=False)
    except tf.errors.OpError as error:  # Such as a full disk.
        cause = error.message.strip().rpartition("; ")[2][:300]
        raise OSError(f"Cannot write the SavedModel: {cause}") from error
    extra = folder / "assets.extra"
    extra.mkdir()
    _write_warmup(extra / "tf_serving_warmup_requests", signatures, has_audio=has_audio)
    write_description(folder, endpoints.description)


def _description(model: AspectClassifier) -> dict[str, Any]:
    """Returns what a client needs to know of the export, for `model.json`."""
    description: dict[str, Any] = {
        "model": model.name,
        "labels": list(model.labels),
        "max_tokens": model.preprocessor.max_length,
        "max_text_length": MAX_TEXT_LENGTH,
        "max_aspect_length": MAX_ASPECT_LENGTH,
        "keras_cabsa_version": keras_cabsa.__version__,
        "reads_english_only": model.reads_english_only,
        "weights_sha256": weights_digest(model),
        "training_data": list(model.training_data),
        **model.provenance.to_dict(),
    }
    if model.categories:
        description["categories"] = list(model.categories)
    tables = {"serving_default": model.fields.answer}
    if model.finds_aspects:
        description["max_findings"] = graph_finding.MAX_FINDINGS
        tables["analyze"] = model.fields.finding
    description["fields"] = {
        signature: {field.name: field.type for field in graph_fields.served(fields)}
        for signature, fields in tables.items()
    }
    if isinstance(model.preprocessor.tokenizer, SentencePieceTokenizer):
        description["needs_tensorflow_text"] = True
    if isinstance(model.preprocessor, AudioPreprocessor):
        limit = model.preprocessor.max_samples
        description |= {"sample_rate": SAMPLE_RATE, "max_samples": limit}
    return description


def _write_warmup(path: Path, signatures: Iterable[str], *, has_audio: bool) -> None:
    """Writes the requests that TF Serving replays before it takes traffic."""
    start = _WARMUP_TEXT.index(_WARMUP_ASPECT)
    rows: dict[str, dict[str, Any]] = {
        "serving_default": {"text": _WARMUP_TEXT, "aspect": _WARMUP_ASPECT},
        "spans": {
            "text": _WARMUP_TEXT,
            "start": start,
            "end": start + len(_WARMUP_ASPECT),
        },
        "analyze": {"text": _WARMUP_TEXT},
        "describe": {"text": ""},
    }
    silence = {"waveform": [0.0] * _WARMUP_SAMPLES, "waveform_length": _WARMUP_SAMPLES}
    with tf.io.TFRecordWriter(str(path)) as writer:
        for signature in signatures:
            row = rows[signature]
            if has_audio and signature != "describe":
                row = row | silence
            for batch_size in (1, 8):
                inputs = {name: [value] * batch_size for name, value in row.items()}
                writer.write(_prediction_log(signature, inputs))


def _prediction_log(signature: str, inputs: dict[str, list[Any]]) -> bytes:
    """Encodes TF Serving's `PredictionLog` of one request.

    It goes by field number, since the package that defines it pins its own TensorFlow.
    """
    model_spec = _proto_field(3, signature.encode())  # ModelSpec.signature_name
    request = _proto_field(1, model_spec)  # PredictRequest.model_spec
    for name, values in inputs.items():
        tensor = tf.make_tensor_proto(values).SerializeToString()
        entry = _proto_field(1, name.encode()) + _proto_field(2, tensor)
        request += _proto_field(2, entry)  # PredictRequest.inputs
    predict_log = _proto_field(1, request)  # PredictLog.request
    return _proto_field(6, predict_log)  # PredictionLog.predict_log


def _proto_field(number: int, payload: bytes) -> bytes:
    """Encodes a length-delimited field: its tag, its size as a varint, and its bytes."""
    header = [number << 3 | 2]
    size = len(payload)
    while size >= 0x80:
        header.append(size & 0x7F | 0x80)
        size >>= 7
    header.append(size)
    return bytes(header) + payload


def rebuild_and_write(config: str, weights: str, folder: str) -> None:
    """Exports the model in these two files. `exporting` runs this in a new process."""
    model = keras.saving.deserialize_keras_object(json.loads(Path(config).read_bytes()))
    model.load_weights(weights)
    write(model, Path(folder))
