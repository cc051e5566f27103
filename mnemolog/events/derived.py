"""The MemorySave events that enrichers publish."""
