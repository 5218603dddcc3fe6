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
    network = options.load_model(model, backbone)
    options.announce(network)
    with options.progress_to_stderr():
        report = cabsa.evaluation.score(network, rows, verbose=options.verbosity())
    print(json.dumps(report.to_dict() | {"dropped": rows.dropped}) if as_json else report)
