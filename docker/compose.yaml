# A whole stack on one machine, in Avro: docker compose --file docker/compose.yaml up --build
# It is for trying things out. It has one broker and no passwords worth the name, so it listens on loopback only.
name: duewheel

x-duewheel: &duewheel
  build: { context: .., dockerfile: docker/Dockerfile }
  environment:
    DUEWHEEL_BROKERS: kafka:9092
    DUEWHEEL_NO_AUTH: 'true'
    DUEWHEEL_SCHEMA_REGISTRY: http://registry:8080/apis/ccompat/v6
  depends_on: [kafka, registry]
  stop_grace_period: 30s

x-ready: &ready
  test: [CMD, node, -e, "fetch('http://127.0.0.1:7420/readyz').then(({ ok }) => process.exit(ok ? 0 : 1))"]
  interval: 5s
  start_period: 2m

services:
  kafka:
    image: apache/kafka:4.3.1
    ports: ['127.0.0.1:9092:19092']
    volumes: ['kafka:/var/lib/kafka/data']
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_LISTENERS: INSIDE://:9092,HOST://:19092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:9092,HOST://localhost:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: 'false'

  # Its schemas must last as long as the records that name them, so they are kept in PostgreSQL.
  registry:
    image: apicurio/apicurio-registry-sql:2.3.1.Final
    ports: ['127.0.0.1:8081:8080']
    environment:
      REGISTRY_DATASOURCE_URL: jdbc:postgresql://postgres:5432/postgres
      REGISTRY_DATASOURCE_USERNAME: postgres
      REGISTRY_DATASOURCE_PASSWORD: duewheel
    depends_on:
      postgres: { condition: service_healthy }

  server-1:
    <<: *duewheel
    command: [server, --advertise, 'http://server-1:7420']
    healthcheck: *ready
    ports: ['127.0.0.1:7420:7420']
    volumes: ['server-1:/data']

  server-2:
    <<: *duewheel
    command: [server, --advertise, 'http://server-2:7420']
    healthcheck: *ready
    ports: ['127.0.0.1:7421:7420']
    volumes: ['server-2:/data']

  worker:
    <<: *duewheel
    command: [worker, --port, '7420', /handlers.mjs]
    volumes: ['../examples/handlers.mjs:/handlers.mjs:ro']

  prometheus:
    image: prom/prometheus:v3.5.0
    command: [--config.file=/monitoring/prometheus.yaml]
    ports: ['127.0.0.1:9090:9090']
    volumes: ['./monitoring:/monitoring:ro']

  connect:
    build: connect
    command: [status-avro.json, dead-avro.json]
    environment:
      POSTGRES_PASSWORD: duewheel
    volumes: ['connect:/var/lib/connect']
    depends_on:
      postgres: { condition: service_healthy }
      server-1: { condition: service_healthy }

  postgres:
    image: postgres:17
    ports: ['127.0.0.1:5432:5432']
    environment:
      POSTGRES_PASSWORD: duewheel
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./connect/reporting.sql:/docker-entrypoint-initdb.d/reporting.sql:ro
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=postgres]
      interval: 2s
      start_period: 1m

volumes:
  kafka:
  server-1:
  server-2:
  connect:
  postgres:
