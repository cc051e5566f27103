"""The past of a space: its events, their folds at any point, and what differs between two."""
