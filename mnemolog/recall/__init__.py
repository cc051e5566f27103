"""Text analysis and ranking. Every score is computed here, from one space's data alone."""
