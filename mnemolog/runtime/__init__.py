"""One open memory in one process: its loop, its parts, and waiting for its workers."""
