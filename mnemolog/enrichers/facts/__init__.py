"""The enrichers that read facts out of notes and messages: by rules, and with a chat model."""
