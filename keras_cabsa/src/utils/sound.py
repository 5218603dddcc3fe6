"""The one rate, in hertz, at which sound is read, turned into features and served."""

SAMPLE_RATE = 16_000
