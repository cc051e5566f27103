"""Connections to SQLite and the servers, shared by the adapters. They translate driver errors."""
