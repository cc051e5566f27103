"""The events, their encoding, the survival rule and the log that holds them."""
