"""Where the cluster's servers are."""

import json
import re
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, SecretStr, field_validator, model_validator

from mnemolog.events.values import GivenPath

_ADDRESS = re.compile(r"(?:[\w.-]+|\[[0-9a-fA-F:.]+\]):(?P<port>[0-9]{1,5})", re.ASCII)


class _Server(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    # For TLS with a private certificate authority.
    ca_file: GivenPath | None = None


class KafkaConfig(_Server):
    bootstrap_servers: str = "127.0.0.1:9092"
    # Fixed by `mnemolog init`. It caps the workers of a tier.
    partitions: int = Field(default=12, ge=1, le=10_000)
    # For `mnemolog init`. By default 3, or the number of brokers if that is less.
    replication_factor: int | None = Field(default=None, ge=1, le=100)
    # Seconds until Kafka compacts erased records out of its files. `mnemolog init` applies it.
    compaction_lag: float = Field(default=86400, ge=1, le=365 * 86400)
    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"] = "PLAIN"
    username: str | None = None
    password: SecretStr | None = None
    # For OAUTHBEARER. It is read at each login, so whatever renews the token just rewrites it.
    token_file: GivenPath | None = None
    # A client certificate, and its key unless that is in the same file.
    cert_file: GivenPath | None = None
    key_file: GivenPath | None = None

    @field_validator("bootstrap_servers", mode="before")
    @classmethod
    def _addresses(cls, value: object) -> str:
        if isinstance(value, str) and re.match(r'\s*\[\s*"', value):  # A variable's list.
            value = json.loads(value)
        parts = value if isinstance(value, list) else str(value).split(",")
        addresses = [str(part).strip() for part in parts]
        found = [_ADDRESS.fullmatch(address) for address in addresses]
        if not found or not all(match and int(match["port"]) < 65536 for match in found):
            raise ValueError("must be HOST:PORT, or several of those with commas between")
        return ",".join(addresses)

    @model_validator(mode="after")
    def _secured_as_meant(self) -> Self:
        sasl = self.security_protocol.startswith("SASL")
        if bool(self.token_file) != (sasl and self.sasl_mechanism == "OAUTHBEARER"):
            raise ValueError("token_file goes with SASL_SSL and sasl_mechanism = OAUTHBEARER")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs a cert_file")
        if self.cert_file and not self.security_protocol.endswith("SSL"):
            raise ValueError("cert_file needs security_protocol = SSL or SASL_SSL")
        if sasl and not (self.token_file or (self.username and self.password)):
            raise ValueError(f"{self.security_protocol} needs a username and a password")
        if not sasl and (self.username or self.password):
            raise ValueError("a username or password needs security_protocol = SASL_SSL")
        if self.ca_file and not self.security_protocol.endswith("SSL"):
            raise ValueError("ca_file needs security_protocol = SSL or SASL_SSL")
        return self


class WorkerConfig(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    # How many partitions one worker process works on at once, for each projection.
    concurrency: int = Field(default=4, ge=1, le=256)
    # Seconds after which Kafka gives a silent worker's partitions to the others.
    session_timeout: float = Field(default=20, ge=1, le=1800)
    # Seconds that a worker may hang without progress or an error before it exits.
    stall_timeout: float = Field(default=600, ge=1)


class RedisConfig(_Server):
    url: SecretStr = SecretStr("redis://127.0.0.1:6379/0")


class PostgresConfig(_Server):
    url: SecretStr = SecretStr("postgresql://mnemolog@127.0.0.1:5432/mnemolog")


class WeaviateConfig(_Server):
    url: str = "http://127.0.0.1:8080"
    # By default, the url's.
    grpc_host: str | None = Field(default=None, pattern=r"^[\w.-]+$")
    grpc_port: int = 50051
    api_key: SecretStr | None = None
    # How many tenants a new generation spreads its spaces over.
    shards: int = Field(default=12, ge=1, le=256)


class Neo4jConfig(_Server):
    url: str = "bolt://127.0.0.1:7687"
    username: str = "neo4j"
    password: SecretStr | None = None


class ClusterConfig(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    # Prefixes topics, keys, schemas and collections, so that deployments can share servers.
    namespace: str = Field(default="mnemolog", pattern=r"^[a-z][a-z0-9_]{0,39}$")
    # Seconds for which Redis, Neo4j or Weaviate may leave a ping unanswered, before a context is
    # built without it.
    degrade_after: float = Field(default=2, gt=0)
    kafka: KafkaConfig = KafkaConfig()
    redis: RedisConfig = RedisConfig()
    postgres: PostgresConfig = PostgresConfig()
    weaviate: WeaviateConfig = WeaviateConfig()
    neo4j: Neo4jConfig = Neo4jConfig()
    worker: WorkerConfig = WorkerConfig()
