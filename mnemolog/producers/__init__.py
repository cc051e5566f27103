"""The write side: validate, stamp and publish."""
