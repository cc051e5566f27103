"""What servers keep beside the memory: API keys and idempotency receipts. It needs no extra."""
