"""Where a memory is kept. Each folder is one `base.Backend`, and only they choose adapters."""
