"""The hot window of each conversation, with its context and preferences."""
