"""Asks an export, in a TF Serving or in a folder, and gives a model's own records."""

import abc
import json
import urllib.error
import urllib.parse
import urllib.request
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from keras_cabsa.src.data.datasets.dataset import AspectDataset, Example
from keras_cabsa.src.data.datasets.labels import label_key
from keras_cabsa.src.data.datasets.marks import marks_by_text
from keras_cabsa.src.data.datasets.reading import as_dataset, as_texts
from keras_cabsa.src.data.files.errors import DataError
from keras_cabsa.src.data.findings import f1
from keras_cabsa.src.data.findings.assembling import analyze_answers
from keras_cabsa.src.data.findings.fields import (
    Answer,
    Field,
    Fields,
    FieldType,
    Finding,
    record,
)
from keras_cabsa.src.data.findings.frames import frame
from keras_cabsa.src.data.text.language import warn_of_other_languages
from keras_cabsa.src.data.text.sentences import sentence_edges
from keras_cabsa.src.data.text.spans import check_text
from keras_cabsa.src.models.prediction.classification import answers_frame, as_table
from keras_cabsa.src.serving.versions import read_description
from keras_cabsa.src.utils.atomic import AnyPath
from keras_cabsa.src.utils.checks import check_positive

# A few dozen reviews, which a CPU answers well within the server's 30 seconds.
MAX_CHARACTERS = 20_000
Row = dict[str, Any]
Result = TypeVar("Result")


class Served(abc.ABC):
    """Turns rows into an export's inputs, and its outputs into a model's records.

    Args:
        batch_size: The most rows in one request.
    """

    def __init__(self, batch_size: int = 64) -> None:
        check_positive("batch_size", batch_size)
        self.batch_size = batch_size

    @property
    @abc.abstractmethod
    def description(self) -> dict[str, Any]:
        """What the export says of itself, as in its `model.json`."""

    @abc.abstractmethod
    def _request(self, signature: str, rows: list[Row]) -> list[Any]:
        """Returns a signature's outputs for each of some rows, as plain values."""

    def _of_one_version(self, ask: Callable[[], Result]) -> Result:
        """Returns what `ask` does, all of it from the version in `description`."""
        return ask()

    @property
    def labels(self) -> tuple[str, ...]:
        """The model's labels, in order."""
        return tuple(self.description["labels"])

    @property
    def categories(self) -> tuple[str, ...]:
        """The fixed list of aspects that it takes. It is empty for a model of spans."""
        return tuple(self.description.get("categories", ()))

    @property
    def finds_aspects(self) -> bool:
        """Whether it has `analyze`."""
        return "analyze" in self.description["fields"]

    @property
    def fields(self) -> Fields:
        """The keys of its answers and findings."""
        usual = {field.name for field in Fields(self.labels).answer}
        of_heads = [
            Field(name, FieldType(kind))
            for name, kind in self.description["fields"]["serving_default"].items()
            if name not in usual
        ]
        return Fields(self.labels, of_heads, self.categories)

    def classify(
        self,
        rows: Any,
        aspects: str | Iterable[str] | None = None,
        *,
        as_frame: bool = False,
        mark_missing: bool = False,
    ) -> Any:
        """Returns a `findings.Answer` a row, or that alone for one text and one aspect.

        Args:
            rows, aspects, as_frame, mark_missing: As in `AspectClassifier.classify`.
        """
        table = as_table(rows, aspects)
        read = as_dataset(
            table, labelled=False, mark_missing=mark_missing, categories=self.categories
        )
        answers = self._of_one_version(lambda: self._answers(read, mark_missing))
        if as_frame:
            return answers_frame(table, read, answers, self.fields)
        is_single = isinstance(rows, str) and isinstance(aspects, str)
        return answers[0] if is_single else answers

    def predict(self, rows: Any, verbose: int | str = 0) -> np.ndarray:
        """Returns the probabilities of `rows`, in the order of `labels`.

        `verbose` is ignored. It lets `evaluation.score` treat this as a model.
        """
        answers = self.classify(rows)
        probabilities = [list(answer["probabilities"].values()) for answer in answers]
        return np.array(probabilities, "float32").reshape(-1, len(self.labels))

    def analyze(
        self,
        texts: Any,
        *,
        questions: str | Iterable[str | None] | None = None,
        as_frame: bool = False,
    ) -> Any:
        """Returns for each text a list of `findings.Finding`, in the text's order.

        Args:
            texts, questions, as_frame: As in `AspectClassifier.analyze`.
        """
        name = self.description["model"]
        if not self.finds_aspects:
            raise ValueError(f"{name} does not find aspects. Use `classify`.")
        strings = as_texts(texts)
        if self.description.get("reads_english_only"):
            warn_of_other_languages(name, strings)
        if questions is None or self.categories:
            found = self._of_one_version(lambda: self._findings(strings))
        else:
            if isinstance(questions, str):
                questions = [questions] * len(strings)
            asked = list(questions)
            found = self._of_one_version(
                lambda: analyze_answers(self._findings, strings, asked)
            )
        return frame(texts, strings, found, self.fields.finding) if as_frame else found

    def extraction_scores(self, rows: AspectDataset) -> dict[str, float]:
        """Returns the F1 of the spans found in `rows`. Categories have none."""
        if self.categories:
            return {}
        truth = marks_by_text(rows)
        return f1.f1_scores(truth.values(), self.analyze(list(truth)))

    def _outputs(self, signature: str, rows: Sequence[Row]) -> Iterator[Row]:
        """Yields each row's outputs, from requests of a bounded size."""
        if "sample_rate" in self.description:
            raise ValueError(
                f"{self.description['model']} needs sound too, and only text can be sent."
            )
        for number, row in enumerate(rows, start=1):
            try:
                check_text(row["text"])
            except ValueError as error:
                raise DataError(f"Row {number}: {error}.") from None
        for batch in _batches(rows, self.batch_size):
            yield from self._request(signature, batch)

    def _answers(self, rows: AspectDataset, mark_missing: bool) -> list[Answer]:
        inputs = [self._inputs(row, mark_missing) for row in rows]
        signature = "serving_default" if self.categories else "spans"
        outputs = self._outputs(signature, [each for each in inputs if each])
        fields = self.fields.answer
        answers = []
        for row, sent in zip(rows, inputs, strict=True):
            values: Row = {"truncated": False, "inside_word": False, "found": False}
            output = next(outputs) if sent else values
            if output["found"]:
                values = self._in_python_form(output) | {"aspect": row.aspect}
            elif not mark_missing:
                raise DataError(f"{row.place or 'A row'}: its aspect was not found.")
            answers.append(record(fields, values))
        return answers

    def _inputs(self, row: Example, mark_missing: bool) -> Row | None:
        """Returns what to send for a row, or None if its aspect is missing."""
        if not row.aspect:
            return None
        if not self.categories:
            return {"text": row.text, "start": int(row.start), "end": int(row.end)}
        for category in self.categories:
            if label_key(category) == label_key(row.aspect):
                return {"text": row.text, "aspect": category}
        if mark_missing:
            return None
        raise DataError(
            f"{row.place or 'A row'}: {row.aspect!r} is not one of the model's "
            f"categories: {', '.join(self.categories)}."
        )

    def _in_python_form(self, output: Row) -> Row:
        """Names the probabilities, and turns the offsets of no span into None."""
        values = dict(output)
        if "probabilities" in output:
            pairs = zip(self.labels, output["probabilities"], strict=True)
            values["probabilities"] = {label: float(share) for label, share in pairs}
        if output["start"] < 0:
            values |= {"start": None, "end": None}
        return values

    def _findings(self, texts: Sequence[str]) -> list[list[Finding]]:
        outputs = self._outputs("analyze", [{"text": text} for text in texts])
        return [
            self._findings_in(text, 0, len(text), output)
            for text, output in zip(texts, outputs, strict=True)
        ]

    def _findings_in(self, text: str, start: int, end: int, output: Row) -> list[Finding]:
        """Returns the findings of `text[start:end]`, whose answer is `output`.

        An answer holds at most 100, so a text with more is asked again in two halves.
        """
        if output["capped"]:
            edges = sentence_edges(text[start:end])
            if len(edges) > 2:
                middle = start + edges[len(edges) // 2]
                halves = [{"text": text[start:middle]}, {"text": text[middle:end]}]
                first, second = self._outputs("analyze", halves)
                findings = self._findings_in(text, start, middle, first)
                return findings + self._findings_in(text, middle, end, second)
            warnings.warn(
                "A sentence has over 100 findings or opinions, and only the first 100 "
                "are given.",
                stacklevel=2,
            )

        def words(span_start: int, span_end: int) -> Row:
            span = {"start": start + span_start, "end": start + span_end}
            return {"text": text[span["start"] : span["end"]]} | span

        fields = self.fields.finding
        served = [field.name for field in fields if field.name in output]
        found = []
        for index in range(output["count"]):
            values = self._in_python_form({name: output[name][index] for name in served})
            if values["start"] is not None:
                values |= words(values["start"], values["end"])
                values["aspect"] = values["text"]
            if "sentence_start" in output:
                sentence_start = output["sentence_start"][index]
                sentence_end = output["sentence_end"][index]
                values["sentence"] = words(sentence_start, sentence_end)["text"]
            found.append(record(fields, values | {"opinions": []}))
        for index in range(output["opinion_count"]):
            opinion = words(output["opinion_start"][index], output["opinion_end"][index])
            found[output["opinion_finding"][index]]["opinions"].append(opinion)
        return found


def _batches(rows: Iterable[Row], max_rows: int) -> Iterator[list[Row]]:
    """Yields the rows in order, in parts that are never empty."""
    batch: list[Row] = []
    characters = 0
    for row in rows:
        characters += len(row["text"])
        if batch and (len(batch) >= max_rows or characters > MAX_CHARACTERS):
            yield batch
            batch = []
            characters = len(row["text"])
        batch.append(row)
    if batch:
        yield batch


class Client(Served):
    """Asks a TF Serving over REST, and gives the records that the model gives in Python.

    It checks each row before it sends any, and splits large inputs. If a new version
    goes live during a call, the call is made again, so that one version answers it all.

    Args:
        url: The server's REST address, such as "http://localhost:8501".
        name: The model's name there.
        version: One of the versions that it serves. By default, the latest.
        folder: A copy of the version's folder, for an export without the signature
            `describe`. Only its `model.json` is read.
        batch_size: The most rows in one request.
        timeout: The seconds to wait for each answer.
    """

    def __init__(
        self,
        url: str,
        name: str,
        *,
        version: int | None = None,
        folder: AnyPath | None = None,
        batch_size: int = 64,
        timeout: float = 60.0,
    ) -> None:
        super().__init__(batch_size)
        if urllib.parse.urlsplit(url).scheme not in ("http", "https"):
            raise ValueError(f"`url` must start with http:// or https://, got {url!r}.")
        path = urllib.parse.quote(name, safe="")
        if version is not None:
            path += f"/versions/{int(version)}"
        self.endpoint = f"{url.rstrip('/')}/v1/models/{path}:predict"
        self.timeout = timeout
        self._asks_description = folder is None
        self._description = None if folder is None else read_description(folder)

    @property
    def description(self) -> dict[str, Any]:
        """What the served version says of itself, such as its labels and its parent."""
        if self._description is None:
            self._description = self._ask_description()
        return self._description

    def _ask_description(self) -> dict[str, Any]:
        try:
            (text,) = self._request("describe", [{"text": ""}])
        except RuntimeError as error:
            if "describe" not in str(error):
                raise
            raise RuntimeError(
                f"{error} An export from before format 6 cannot describe itself: export "
                "the model again, or pass a copy of its folder as `folder`."
            ) from None
        return json.loads(text)

    def _of_one_version(self, ask: Callable[[], Result]) -> Result:
        while True:
            try:
                result = ask()
            except (ValueError, KeyError):  # Other labels or fields cause these.
                if not self._notice_new_version():
                    raise
            else:
                if not self._notice_new_version():
                    return result

    def _notice_new_version(self) -> bool:
        """Renews `description`, and tells whether it has changed."""
        if not self._asks_description:
            return False
        before = self.description
        self._description = self._ask_description()
        return self._description != before

    def _request(self, signature: str, rows: list[Row]) -> list[Any]:
        body = json.dumps({"signature_name": signature, "instances": rows}).encode()
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(self.endpoint, body, headers)
        try:
            with urllib.request.urlopen(request, timeout=self.timeout) as response:
                content = response.read()
        except urllib.error.HTTPError as error:  # The server gives the cause in the body.
            cause = error.read().decode(errors="replace").strip()[:500]
            raise RuntimeError(f"The server answered {error.code}: {cause}") from None
        except OSError as error:
            raise ConnectionError(f"No answer from {self.endpoint}: {error}") from error
        try:
            return json.loads(content)["predictions"]
        except (ValueError, KeyError, TypeError):
            raise RuntimeError(
                f"{self.endpoint} does not answer as TF Serving's REST port does."
            ) from None


class LocalExport(Served):
    """Runs an export in this process, so that `evaluate` scores what is deployed.

    Args:
        folder: A version's folder.
    """

    def __init__(self, folder: AnyPath) -> None:
        super().__init__()
        self._description = read_description(folder)
        try:
            import tensorflow as tf

            if self._description.get("needs_tensorflow_text"):
                import tensorflow_text  # noqa: F401
        except ImportError as error:
            raise RuntimeError(f"Running {folder} needs {error.name}.") from error
        try:
            self._loaded = tf.saved_model.load(str(folder))
        except (tf.errors.OpError, OSError) as error:
            raise ValueError(f"{folder}: cannot load this export: {error}") from error

    @property
    def description(self) -> dict[str, Any]:
        """The export's `model.json`."""
        return self._description

    def _request(self, signature: str, rows: list[Row]) -> list[Row]:
        import tensorflow as tf

        inputs = {name: tf.constant([row[name] for row in rows]) for name in rows[0]}
        columns = {}
        for name, tensor in self._loaded.signatures[signature](**inputs).items():
            array = tensor.numpy()
            if tensor.dtype == tf.string:
                array = np.char.decode(array.astype(bytes), "utf-8")
            columns[name] = array.tolist()
        return [
            {name: column[index] for name, column in columns.items()}
            for index in range(len(rows))
        ]
