# The cluster backend on one machine.
#
#   docker compose up --detach
#   docker compose up --detach --scale worker-vectors=3
#   docker compose run --rm init mnemolog status
#   docker compose run --rm init mnemolog keys create --space user-42
#
# Ports are published on loopback only. Before the first start, set SERVERS_PASSWORD (eight or
# more letters and digits) in the environment or in .env; Postgres and Neo4j keep the first one.
#
# Put other MNEMOLOG_* settings and model keys in .env too. With an external memory among them:
#
#   docker compose --profile external up --detach
name: mnemolog

x-health: &health
  interval: 10s
  timeout: 20s
  retries: 6
  start_period: 2m

x-mnemolog: &mnemolog
  build: .
  init: true
  volumes:
    - models:/models
  env_file:
    - path: .env
      required: false
  environment:
    MNEMOLOG_CLUSTER__KAFKA__BOOTSTRAP_SERVERS: kafka:19092
    MNEMOLOG_CLUSTER__REDIS__URL: redis://:${SERVERS_PASSWORD:-localonly}@redis:6379/0
    MNEMOLOG_CLUSTER__POSTGRES__URL: postgresql://mnemolog:${SERVERS_PASSWORD:-localonly}@postgres:5432/mnemolog
    MNEMOLOG_CLUSTER__WEAVIATE__URL: http://weaviate:8080
    MNEMOLOG_CLUSTER__WEAVIATE__GRPC_PORT: "50051"
    MNEMOLOG_CLUSTER__WEAVIATE__API_KEY: ${SERVERS_PASSWORD:-localonly}
    MNEMOLOG_CLUSTER__NEO4J__URL: bolt://neo4j:7687
    MNEMOLOG_CLUSTER__NEO4J__USERNAME: neo4j
    MNEMOLOG_CLUSTER__NEO4J__PASSWORD: ${SERVERS_PASSWORD:-localonly}
    # Each worker serves /metrics inside this network. Nothing is sent unless an endpoint is set.
    OTEL_EXPORTER_PROMETHEUS_HOST: 0.0.0.0
    OTEL_EXPORTER_PROMETHEUS_PORT: "9464"
    OTEL_EXPORTER_OTLP_ENDPOINT: ${OTEL_EXPORTER_OTLP_ENDPOINT:-}

x-worker: &worker
  <<: *mnemolog
  # A worker exits when it stalls, and resumes from its store's checkpoint.
  restart: unless-stopped
  stop_grace_period: 1m
  depends_on:
    init:
      condition: service_completed_successfully

services:
  kafka:
    image: apache/kafka:4.3.2
    restart: unless-stopped
    ports:
      - 127.0.0.1:9092:9092
    volumes:
      - kafka:/var/lib/kafka/data
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      # Containers and programs on the host reach the broker under different names.
      KAFKA_LISTENERS: INTERNAL://:19092,HOST://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INTERNAL://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INTERNAL:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_MIN_ISR: "1"
    healthcheck:
      <<: *health
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]

  redis:
    image: redis:8.8.0
    restart: unless-stopped
    command:
      - redis-server
      - --appendonly
      - "yes"
      - --maxmemory-policy
      - noeviction
      - --requirepass
      - ${SERVERS_PASSWORD:-localonly}
    ports:
      - 127.0.0.1:6379:6379
    volumes:
      - redis:/data
    environment:
      REDISCLI_AUTH: ${SERVERS_PASSWORD:-localonly}
    healthcheck:
      <<: *health
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]

  postgres:
    image: postgres:18.6
    restart: unless-stopped
    command: [postgres, -c, max_connections=300]
    shm_size: 256mb
    ports:
      - 127.0.0.1:5432:5432
    volumes:
      - postgres:/var/lib/postgresql
    environment:
      POSTGRES_USER: mnemolog
      POSTGRES_DB: mnemolog
      POSTGRES_PASSWORD: ${SERVERS_PASSWORD:-localonly}
    healthcheck:
      <<: *health
      # Over TCP, because the image's first-time set-up runs a server on the Unix socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=mnemolog]

  weaviate:
    image: semitechnologies/weaviate:1.38.11
    restart: unless-stopped
    ports:
      - 127.0.0.1:8080:8080
      - 127.0.0.1:50051:50051
    volumes:
      - weaviate:/var/lib/weaviate
    environment:
      PERSISTENCE_DATA_PATH: /var/lib/weaviate
      # Its data is tied to the node's name and address, so neither may change with the container.
      CLUSTER_HOSTNAME: node1
      CLUSTER_BIND_ADDR: 127.0.0.1
      CLUSTER_ADVERTISE_ADDR: 127.0.0.1
      CLUSTER_IN_LOCALHOST: "true"
      DISABLE_TELEMETRY: "true"
      GO_PROFILING_DISABLE: "true"
      DEFAULT_VECTORIZER_MODULE: none
      API_BASED_MODULES_DISABLED: "true"
      AUTOSCHEMA_ENABLED: "false"
      AUTHENTICATION_ANONYMOUS_ACCESS_ENABLED: "false"
      AUTHENTICATION_APIKEY_ENABLED: "true"
      AUTHENTICATION_APIKEY_ALLOWED_KEYS: ${SERVERS_PASSWORD:-localonly}
      AUTHENTICATION_APIKEY_USERS: mnemolog
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8080/v1/.well-known/ready"]

  neo4j:
    image: neo4j:5.26.30
    restart: unless-stopped
    ports:
      - 127.0.0.1:7474:7474
      - 127.0.0.1:7687:7687
    volumes:
      - neo4j:/data
    environment:
      NEO4J_AUTH: neo4j/${SERVERS_PASSWORD:-localonly}
      NEO4J_dbms_usage__report_enabled: "false"
      NEO4J_server_bolt_telemetry_enabled: "false"
      NEO4J_client_allow__telemetry: "false"
    healthcheck:
      <<: *health
      test: [CMD-SHELL, 'cypher-shell -u neo4j -p "$${NEO4J_AUTH#neo4j/}" "RETURN 1"']

  init:
    <<: *mnemolog
    command: [mnemolog, init]
    depends_on:
      kafka: {condition: service_healthy}
      redis: {condition: service_healthy}
      postgres: {condition: service_healthy}
      weaviate: {condition: service_healthy}
      neo4j: {condition: service_healthy}

  api:
    <<: *worker
    # It refuses this address, and so keeps restarting, until `mnemolog keys create` has been run.
    command: [mnemolog, serve, --host, 0.0.0.0, --port, "8765"]
    ports:
      - 127.0.0.1:8765:8765
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8765/ready')"]

  worker-history:
    <<: *worker
    command: [mnemolog, worker, history]

  worker-short-term:
    <<: *worker
    command: [mnemolog, worker, short_term]

  worker-working:
    <<: *worker
    command: [mnemolog, worker, working]

  worker-long-term:
    <<: *worker
    command: [mnemolog, worker, long_term]

  worker-semantic:
    <<: *worker
    command: [mnemolog, worker, semantic]

  worker-keywords:
    <<: *worker
    command: [mnemolog, worker, keywords]

  worker-vectors:
    <<: *worker
    command: [mnemolog, worker, vectors]

  worker-facts:
    <<: *worker
    command: [mnemolog, worker, facts]

  worker-summaries:
    <<: *worker
    command: [mnemolog, worker, summaries]

  worker-external:
    <<: *worker
    command: [mnemolog, worker, external]
    # It refuses to start unless the settings name an external memory.
    profiles: [external]

volumes:
  kafka:
  redis:
  postgres:
  weaviate:
  neo4j:
  models:
