"""Metrics, cross-validation, suspect labels and the report."""
