"""The `evaluate` command."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from keras_cabsa.src.cli import options
from keras_cabsa.src.data.files.writers import Format, Rows, write_rows
from keras_cabsa.src.data.text.characters import printable
from keras_cabsa.src.serving.versions import find_version
from keras_cabsa.src.utils import framework
from keras_cabsa.src.utils.outputs import check_output


@options.with_reading
def evaluate(
    reading: options.Reading,
    model: Annotated[
        str, Argument(help="A ready or stored model, or a published version's folder.")
    ],
    data: options.Data,
    errors: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write the wrong rows, the most confident first."),
    ] = None,
    against: Annotated[
        str | None, Option(metavar="MODEL", help="Show what differs from this model.")
    ] = None,
    changes: Annotated[
        Path | None,
        Option(metavar="FILE", help="With --against, write every row that changed."),
    ] = None,
    as_json: options.AsJson = False,
    backbone: options.Base = None,
) -> None:
    """Score a model on a labelled file, or on a named data set's test split."""
    if changes and not against:
        raise ValueError("--changes needs --against.")
    if errors and changes and errors.resolve() == changes.resolve():
        raise ValueError("--errors and --changes must name different files.")
    for path in filter(None, (errors, changes)):
        Format.of(path, None)
        check_output(path, data, model, against, backbone)
    rows = reading.for_model(model).read(data, "test")
    framework.start()
    from keras_cabsa.src.experiments import changes as differing
    from keras_cabsa.src.experiments import scores

    def open_and_predict(name: str) -> tuple[Any, differing.Answers]:
        # Of two models, the base is for whichever is a preset.
        base = None if against and Path(name).is_file() else backbone
        classifier = _open(name, base)
        with options.progress_to_stderr():
            predicted = scores.predict_labelled(classifier, rows, options.verbosity())
        return classifier, differing.Answers(classifier.labels, predicted)

    classifier, answers = open_and_predict(model)
    report = scores.score_predicted(classifier, rows, answers.probabilities)
    described = report.to_dict() | {"dropped": rows.dropped}
    paragraphs = [str(report)]
    if against:
        _, other_answers = open_and_predict(against)
        difference = differing.difference(rows, answers, other_answers)
        described["against"] = difference.to_dict()
        paragraphs.append(f"Against {printable(against)}\n{difference}")
        if changes:
            _write(difference.rows, differing.CHANGE_COLUMNS, changes)
    if errors:
        _write(differing.wrong_rows(rows, answers), differing.ERROR_COLUMNS, errors)
    print(json.dumps(described) if as_json else "\n\n".join(paragraphs))


def _open(name: str, backbone: str | None) -> Any:
    """Opens a stored model or a published version, and says where it runs."""
    from keras_cabsa.src.serving.client import LocalExport

    version = find_version(name)
    if version:
        print(f"Running the export in {version}.", file=sys.stderr)
        return LocalExport(version)
    classifier = options.load_model(name, backbone)
    options.announce(classifier)
    return classifier


def _write(rows: Rows, columns: Sequence[str], path: Path) -> None:
    write_rows(rows, columns, path, Format.of(path, None))
    print(f"Wrote {path}.", file=sys.stderr)
