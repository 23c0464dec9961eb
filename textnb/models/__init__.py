"""Arithmetic on arrays: counts, weights and scores. Nothing here knows text."""
