"""Where the ready models, the topic encoders and the user's cache are."""

import functools
import hashlib
import os
from pathlib import Path

SOURCE = Path(__file__).parents[1]
READY = SOURCE.parent / "presets"
ENGLISH_MODELS = "reviews-base", "reviews-small"
MULTILINGUAL_MODEL = "reviews-multilingual"
ENGLISH_ENCODER = "hf://sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "hf://sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# The commit and the hash that the thresholds for topics were tuned on.
TOPIC_ENCODERS = {
    ENGLISH_ENCODER: (
        "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
        "2b82055912d2fa2f1f6d67d7e7d2c5046e1fea13f2c053e6339f4edb8315835a",
    ),
    MULTILINGUAL_ENCODER: (
        "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
        "1a40feeede49b3bace51e37301adc626b761f89e2b6ccb65bc92386fa81927ce",
    ),
}
CACHE_VARIABLE = "KERAS_CABSA_CACHE"


def ready_names() -> list[str]:
    """Returns the names of the models that come with the package."""
    return sorted(path.parent.name for path in READY.glob("*/preset.json"))


def cache_folder() -> Path:
    """Returns the user's cache folder, which `CACHE_VARIABLE` can move."""
    import platformdirs

    usual = platformdirs.user_cache_dir("keras_cabsa")
    return Path(os.environ.get(CACHE_VARIABLE) or usual).expanduser()


@functools.cache
def source_hash() -> bytes:
    """Returns a hash of the code that can change a model's answers, for caches' keys."""
    digest = hashlib.sha256()
    for path in sorted(SOURCE.rglob("*.py")):
        room = path.relative_to(SOURCE).parts[0]
        if room not in ("cli", "reviews") or path.stem == "phrase_encoder":
            digest.update(path.read_bytes())
    return digest.digest()
