"""The files of a folder or of a Hugging Face repository, fetched one at a time."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from keras_cabsa.src.utils.atomic import AnyPath, DiskFullError, naming_full_disk

HUB = "hf://"


class UnavailableError(ValueError):
    """A repository or revision that the hub lacks, or that is not cached when offline."""


class Source:
    """A folder, `hf://owner/name` or `hf://owner/name@revision`.

    Attributes:
        repository: `owner/name`, or empty for a source that is not on the hub.
        commit: That of the first file fetched. Every later one comes from it too.
        unchecked: The files that were taken as absent, because the others came from the
            cache and the hub could not be reached.
    """

    def __init__(self, name: AnyPath) -> None:
        self.name = os.fspath(name)
        self.commit = ""
        self.repository = ""
        self.unchecked: list[str] = []
        self._revision = ""
        self._has_reached_hub = False
        if self.name.startswith(HUB):
            self.repository, _, self._revision = self.name.removeprefix(HUB).partition(
                "@"
            )
        self.is_folder = Path(self.name).expanduser().is_dir()
        if self.is_folder:
            self.name = str(Path(self.name).expanduser().resolve())

    @property
    def revision(self) -> str | None:
        """The commit, or before any file is fetched, the revision that was named."""
        return self.commit or self._revision or None

    def file(self, name: str) -> Path | None:
        """Returns a file's path, or None if there is none. A hub that fails raises."""
        if not self.repository:
            path = Path(self.name, name)
            return path if self.is_folder and path.is_file() else None
        import huggingface_hub as hub

        found = hub.try_to_load_from_cache(self.repository, name, revision=self.revision)
        if found is None:
            found = self._ask(hub.hf_hub_download, name)
        if not isinstance(found, str):  # The cache also remembers what does not exist.
            return None
        # The cache keeps a file as snapshots/COMMIT/name.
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
        if self.unchecked:  # The hub is out of reach.
            return False
        return bool(self._ask(hub.file_exists, name))

    def json(self, name: str) -> dict[str, Any]:
        """Returns a JSON file's content, which is empty if there is no such file."""
        path = self.file(name)
        try:
            return json.loads(path.read_bytes()) if path else {}
        except ValueError as error:
            raise ValueError(f"its {name} is not JSON ({error})") from None

    def _ask(self, request: Callable[..., object], name: str) -> object:
        """Returns the hub's answer about a file, or None if the file is absent."""
        from huggingface_hub import constants, errors

        try:
            with naming_full_disk(constants.HF_HUB_CACHE):
                answer = request(self.repository, name, revision=self.revision)
        except DiskFullError:
            raise
        except Exception as error:  # Each of the hub's HTTP clients has its own errors.
            # The client wraps what went wrong in an error about its cache.
            cause = error if hasattr(error, "response") else error.__cause__ or error
            status = getattr(getattr(cause, "response", None), "status_code", None)
            reason = str(cause).partition("\n")[0] or type(cause).__name__
            is_offline = isinstance(error, errors.LocalEntryNotFoundError) and not status
            if is_offline and not self._has_reached_hub:
                self._note_offline(name, reason)
                return None
            self._check_access(cause)
            if status != 404:
                raise ValueError(f"its {name} cannot be fetched ({reason})") from error
            answer = None
        self._has_reached_hub = True
        return answer

    def _note_offline(self, name: str, reason: str) -> None:
        """Takes a file as absent if the cache has others of this source, or raises."""
        if not self.commit:
            raise UnavailableError(
                f"its {name} is not cached, and the hub cannot be reached ({reason})"
            )
        if name not in self.unchecked:
            self.unchecked.append(name)

    def _check_access(self, cause: BaseException) -> None:
        """Names the cause, if the hub refused the whole repository or revision."""
        from huggingface_hub import errors

        if isinstance(cause, errors.GatedRepoError):
            raise ValueError(
                f"{self.repository} is gated. Accept its terms on its page, and set "
                "HF_TOKEN to a token of that account"
            ) from cause
        if self.commit:
            return
        if isinstance(cause, errors.RepositoryNotFoundError):
            raise UnavailableError(
                f"the hub has no repository {self.repository}, or it is private. Check "
                "the name, or set HF_TOKEN to a token that may read it"
            ) from cause
        if isinstance(cause, errors.RevisionNotFoundError):
            raise UnavailableError(
                f"{self.repository} has no revision {self.revision or 'main'}"
            ) from cause
