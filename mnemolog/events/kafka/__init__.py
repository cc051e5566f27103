"""The log on Kafka. docs/wire-format.md describes what is stored there."""
