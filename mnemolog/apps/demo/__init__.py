"""A tour of mnemolog on a bundled conversation, which is fiction."""
