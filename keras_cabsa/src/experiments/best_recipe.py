"""The most accurate recipe that we know."""

from typing import Any

from keras_cabsa.src.experiments.recipe import Recipe
from keras_cabsa.src.models.architectures.backbone_architecture import ROBERTA
from keras_cabsa.src.models.creation import default_backbone
from keras_cabsa.src.models.storage import presets

LARGE = "hf://FacebookAI/roberta-large"


def best(model: str = "c-roberta", **settings: Any) -> Recipe:
    """Returns the most accurate recipe that we know, to give to `train_folds`.

    It was chosen for `c-roberta`. If a ready model stands on the same backbone, each
    member starts from it, and so from what it learned of other reviews. On 2,000 rows or
    more, each member on roberta-base has a partner on roberta-large, since the two
    make different errors. `train_folds` drops either kind if it does harm out of fold.

    Args:
        model: One of `models.NAMES`.
        **settings: Those of `models.create`. `start=None` leaves the ready model out,
            and so for a RoBERTa model, only the members on roberta-large remain.
    """
    recipe, usual = Recipe(model, restore_spacing=True), default_backbone(model)
    if usual:
        backbone = settings.get("backbone", usual)
        start = settings.get("start", presets.ready_on(backbone))
        own = {"start": start} if start else {"lora_rank": 32}
        recipe = recipe.changed(
            own | {"global_clipnorm": 1.0}, batch_size=32, epochs=3 if start else None
        )
    if usual == ROBERTA and "backbone" not in settings:
        if not start:
            own = {key: value for key, value in settings.items() if key != "start"}
            return _large(model).changed(own)
        recipe = recipe.changed(partners=(_large(model),))
    return recipe.changed(settings)


def _large(model: str) -> Recipe:
    # In 150 steps it does not even fit its rows, so steps are counted, and not epochs.
    adapters = {"lora_rank": 32, "learning_rate": 3e-4, "global_clipnorm": 1.0}
    return Recipe(
        model,
        adapters | {"backbone": LARGE},
        steps=380,
        batch_size=16,
        restore_spacing=True,
        min_rows=2000,
    )
