"""The recipes that have a name."""

from typing import Any

from keras_cabsa.models.names import RECIPES, check_name
from keras_cabsa.recipes.recipe import Recipe
from keras_cabsa.tasks import presets


def best(model: str = "c-roberta", **settings: Any) -> Recipe:
    """Returns the most accurate recipe that we know, to give to `train_folds`.

    It was chosen for `c-roberta`. If a ready model stands on the same backbone, each
    member starts from it, and so from what it learned of other reviews.

    Args:
        model: One of `models.NAMES`.
        **settings: Those of `models.create`. `start=None` leaves the ready model out.
    """
    check_name(model)
    recipe, usual = Recipe(model, joins=0.5, restore_spacing=True), RECIPES[model]
    if usual.backbone:
        backbone = settings.get("backbone", usual.backbone)
        start = settings.get("start", presets.ready_on(backbone))
        own = {"start": start} if start else {"lora_rank": 32}
        recipe = recipe.changed(
            own | {"global_clipnorm": 1.0}, batch_size=32, epochs=3 if start else None
        )
    return recipe.changed(settings)
