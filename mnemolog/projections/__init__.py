"""One folder a projection: its pure fold, its queries, and one file for each kind of store."""
