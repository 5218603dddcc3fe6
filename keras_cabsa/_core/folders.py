"""Where the ready models are, and where the user's cache is."""

import os
from pathlib import Path

READY = Path(__file__).parents[1] / "presets"
ENGLISH_MODELS, MULTILINGUAL_MODEL = (
    ("reviews-base", "reviews-small"),
    "reviews-multilingual",
)
CACHE_VARIABLE = "KERAS_CABSA_CACHE"


def ready_names() -> list[str]:
    return sorted(path.parent.name for path in READY.glob("*/preset.json"))


def cache_folder() -> Path:
    import platformdirs

    usual = platformdirs.user_cache_dir("keras_cabsa")
    return Path(os.environ.get(CACHE_VARIABLE) or usual).expanduser()
