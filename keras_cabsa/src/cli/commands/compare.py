"""The `compare` command."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import keras_cabsa as cabsa
from keras_cabsa.src.cli import options, settings
from keras_cabsa.src.utils import framework
from keras_cabsa.src.utils.atomic import replacing
from keras_cabsa.src.utils.outputs import check_apart, check_output


@options.with_reading
def compare(
    reading: options.Reading,
    data: options.Data,
    models: Annotated[
        str,
        Option(
            metavar="A,B,...",
            help="Model names, or stored models to train on from. The first is the "
            "baseline. NAME:KEY=VALUE:... gives one its own settings.",
        ),
    ],
    seeds: Annotated[int, Option(min=1, help="How often to repeat it all.")] = 3,
    folds: Annotated[int, Option(min=2, help="The runs for each model and seed.")] = 3,
    out: Annotated[
        Path, Option(file_okay=False, help="A folder for the figure, scores and runs.")
    ] = Path("comparison"),
    test: Annotated[
        str | None, Option(metavar="DATA", help="Score these rows too, once you chose.")
    ] = None,
    assignments: options.Assignments = None,
    backbone: Annotated[str | None, Option(help="For the models that have one.")] = None,
    vectors: Annotated[str | None, Option(help="For the other models.")] = None,
    epochs: options.Epochs = None,
    batch_size: Annotated[int | None, Option(min=1)] = None,
    as_json: options.AsJson = False,
) -> None:
    """Train models on the same folds, and print means and paired intervals.

    After a kill, the same command goes on from the last finished run.
    """
    check_output(out, is_folder=True)
    figure = out / "comparison.png"
    scores = out / "comparison.json"
    check_apart(scores, data, test)
    shared_settings = settings.parse(assignments or [])
    rows = reading.read(data, "train")
    also = {"test": reading.read(test, "test")} if test else {}
    framework.start()
    contenders = {}
    for name in filter(None, map(str.strip, models.split(","))):
        model, own_settings = settings.split_off(name)
        chosen = _pretrained_source(model, backbone, vectors)
        chosen |= shared_settings | own_settings
        contenders[name] = settings.recipe_of(model, chosen, batch_size=batch_size)
    with options.progress_to_stderr():
        result = cabsa.evaluation.compare(
            contenders,
            rows,
            seeds=seeds,
            folds=folds,
            epochs=epochs,
            also=also,
            folder=out / "runs",
            verbose=options.verbosity(),
        )
    described = json.dumps(result.to_dict(), indent=2)
    with replacing(scores) as draft:
        draft.write_text(described + "\n", "utf-8")
    with replacing(figure) as draft:
        result.plot().savefig(draft, format="png", dpi=150)
    print(described if as_json else result)
    print(f"Wrote {figure} and {scores}.", file=sys.stderr)


def _pretrained_source(
    model: str, backbone: str | None, vectors: str | None
) -> dict[str, Any]:
    """Returns whichever of --backbone and --vectors applies to a model, as a setting."""
    from keras_cabsa.src.models import creation

    if model not in creation.architectures():
        return {}
    if creation.default_backbone(model):
        return {"backbone": backbone} if backbone else {}
    return {"vectors": vectors} if vectors else {}
