"""One module for each section of scripts/benchmark.py, and what they share."""
