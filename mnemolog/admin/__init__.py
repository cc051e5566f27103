"""Work on a whole memory, or on a whole space's history."""
