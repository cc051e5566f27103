"""What the inspector shows of a space."""
