"""The command line and the servers: thin layers over the Python API."""
