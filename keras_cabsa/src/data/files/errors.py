"""The error for input that cannot be used."""

from keras_cabsa.src.data.text.characters import printable


class DataError(ValueError):
    """Input that cannot be used. The message names the place and the cause."""

    def __init__(self, message: str) -> None:
        super().__init__(printable(message))


def shorten(text: str, limit: int = 60) -> str:
    """Quotes a user's text for a message."""
    return repr(text if len(text) <= limit else text[:limit] + "...")
