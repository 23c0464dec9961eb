"""Classifying rows whose columns mix categories, numbers and text."""
