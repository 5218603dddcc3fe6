"""The files of a folder or of a Hugging Face repository, fetched one at a time."""

import json
import os
from pathlib import Path
from typing import Any

from keras_cabsa.src.utils.atomic import AnyPath, DiskFullError, naming_full_disk

HUB = "hf://"


class Source:
    """A folder, `hf://owner/name` or `hf://owner/name@revision`.

    Attributes:
        commit: Of the first file that was fetched. Every later one comes from it too.
    """

    def __init__(self, name: AnyPath) -> None:
        self.name = os.fspath(name)
        self.commit = ""
        on_hub = self.name.removeprefix(HUB) if self.name.startswith(HUB) else ""
        self.repository, _, self._revision = on_hub.partition("@")
        self.is_folder = Path(self.name).expanduser().is_dir()
        if self.is_folder:
            self.name = str(Path(self.name).expanduser().resolve())

    @property
    def revision(self) -> str | None:
        return self.commit or self._revision or None

    def file(self, name: str) -> Path | None:
        """Returns a file's path, or None if there is none. A hub that fails raises."""
        if not self.repository:
            path = Path(self.name, name)
            return path if self.is_folder and path.is_file() else None
        import huggingface_hub as hub

        found = hub.try_to_load_from_cache(self.repository, name, revision=self.revision)
        found = found or self._ask(hub.hf_hub_download, name)
        if not isinstance(found, str):  # The cache also remembers what does not exist.
            return None
        self.commit = Path(found).parents[name.count("/")].name
        return Path(found)

    def has(self, name: str) -> bool:
        """Tells whether a file exists, without fetching it."""
        if not self.repository:
            return self.file(name) is not None
        import huggingface_hub as hub

        cached = hub.try_to_load_from_cache(self.repository, name, revision=self.revision)
        if cached is not None:
            return isinstance(cached, str)
        return bool(self._ask(hub.file_exists, name))

    def _ask(self, function: Any, name: str) -> Any:
        from huggingface_hub import constants

        try:
            with naming_full_disk(constants.HF_HUB_CACHE):
                return function(self.repository, name, revision=self.revision)
        except DiskFullError:
            raise
        except Exception as error:  # Each of the hub's HTTP clients has its own errors.
            cause = error if hasattr(error, "response") else error.__cause__ or error
            if getattr(getattr(cause, "response", None), "status_code", None) == 404:
                return None
            reason = str(cause).partition("\n")[0] or type(cause).__name__
            raise ValueError(f"its {name} cannot be fetched ({reason})") from error

    def json(self, name: str) -> dict[str, Any]:
        """Returns a JSON file's content, which is empty if there is no such file."""
        path = self.file(name)
        try:
            return json.loads(path.read_bytes()) if path else {}
        except ValueError as error:
            raise ValueError(f"its {name} is not JSON ({error})") from None
