"""Workers that read the log and add to it: facts, summaries, and copies for a provider."""
