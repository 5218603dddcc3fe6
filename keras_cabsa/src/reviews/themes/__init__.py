"""Puts each finding under a topic, and like complaints or requests under a problem."""
