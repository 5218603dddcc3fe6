"""Finds a published version's folder, and reads and writes what it says of itself."""

import datetime
import hashlib
import json
from pathlib import Path
from typing import Any

from keras_cabsa.src.utils.atomic import AnyPath
from keras_cabsa.src.utils.migrations import upgraded_export

DESCRIPTION = Path("assets.extra", "model.json")
_GRAPH = "saved_model.pb"


def find_version(path: AnyPath) -> Path | None:
    """Returns a version's folder, the latest version in a server's folder, or None."""
    folder = Path(path).expanduser()
    if (folder / _GRAPH).is_file():
        return folder
    exports = [graph.parent for graph in folder.glob(f"*/{_GRAPH}")]
    versions = [export for export in exports if export.name.isdecimal()]
    return max(versions, key=lambda version: int(version.name), default=None)


def read_description(folder: AnyPath) -> dict[str, Any]:
    """Returns the `model.json` of an export of any release."""
    file = Path(folder).expanduser() / DESCRIPTION
    if not file.is_file():
        raise ValueError(
            f"{folder} is not an exported model's folder: it has no {DESCRIPTION}."
        )
    try:
        return upgraded_export(json.loads(file.read_bytes()))
    except (ValueError, TypeError) as error:
        raise ValueError(f"{file} is damaged: {error}.") from error


def write_description(folder: Path, description: dict[str, Any]) -> None:
    """Writes `model.json` for a finished export, with its fingerprint and date."""
    now = datetime.datetime.now(datetime.UTC)
    stamps = {
        "fingerprint": _fingerprint(folder),
        "date": now.isoformat(timespec="seconds"),
    }
    text = json.dumps(description | stamps, indent=2, ensure_ascii=False)
    (folder / DESCRIPTION).write_text(text + "\n", "utf-8")


def _fingerprint(folder: Path) -> str:
    """Returns a hash of all that a server computes with: graph, weights and assets."""
    digest = hashlib.sha256()
    paths = [folder / _GRAPH, *folder.glob("variables/*"), *folder.glob("assets/*")]
    for path in sorted(paths):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
