"""How a view of the past gets its states."""
