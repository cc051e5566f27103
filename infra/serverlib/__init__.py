"""The parts of `infra/servers`. They use the standard library alone."""
