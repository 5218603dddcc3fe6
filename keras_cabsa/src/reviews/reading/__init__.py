"""From a file as some tool exported it to reviews with their dates and ratings."""
