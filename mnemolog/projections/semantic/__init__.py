"""The graph of entities and relationships."""
