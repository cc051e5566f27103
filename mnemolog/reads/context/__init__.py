"""Building a context from a space's tiers, and its query record."""
