# docker compose --file docker/compose.yaml up --wait
#
# From this machine:      localhost:9092
# From another service:   kafka:19092, with `depends_on: {kafka: {condition: service_healthy}}`

services:
  kafka:
    build: ..
    command: ["--brokers", "3", "--topic", "orders:6", "--set", "default.replication.factor=3"]
    ports:
      - "127.0.0.1:9092-9094:9092-9094"
    volumes:
      - kafka-data:/data

volumes:
  kafka-data:
