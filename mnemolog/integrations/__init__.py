"""Adapters for agent frameworks. Each module imports its framework, and needs an extra."""
