"""Notes, messages and decisions, kept for ever."""
