"""Argument checks, atomic writes, folders, backends and devices."""
