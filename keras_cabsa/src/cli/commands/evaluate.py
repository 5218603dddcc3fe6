"""The `evaluate` command."""

import json

import keras_cabsa as cabsa
from keras_cabsa.src.cli import options


@options.with_reading
def evaluate(
    reading: options.Reading,
    model: options.ModelFile,
    data: options.Data,
    as_json: options.AsJson = False,
    backbone: options.Base = None,
) -> None:
    """Score a model on a labelled file, or on a named data set's test split."""
    rows = reading.for_model(model).read(data, "test")
    classifier = options.load_model(model, backbone)
    options.announce(classifier)
    with options.progress_to_stderr():
        report = cabsa.evaluation.score(classifier, rows, verbose=options.verbosity())
    if as_json:
        print(json.dumps(report.to_dict() | {"dropped": rows.dropped}))
    else:
        print(report)
