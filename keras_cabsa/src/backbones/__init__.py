"""Loading a pretrained encoder, and running it fast."""
