"""The embedded backend: one folder of SQLite files, and workers in each process."""
