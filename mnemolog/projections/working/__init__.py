"""The state of each open task."""
