"""The cluster backend: Kafka, Redis, Postgres, Weaviate and Neo4j, and workers of its own."""
