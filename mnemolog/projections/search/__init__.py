"""The search index: two projections, so that keywords never wait for a model."""
