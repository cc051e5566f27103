"""Replacing secrets before anything is logged."""
