# Three brokers and a controller of their own, whose ids do not follow one another.
x-broker: &broker
  image: apache/kafka:${KAFKA_TAG:-4.0.0}
  depends_on: [controller]

x-settings: &settings
  CLUSTER_ID: odradek-compose-apache
  KAFKA_PROCESS_ROLES: broker
  KAFKA_CONTROLLER_QUORUM_VOTERS: 1@controller:9093
  KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
  KAFKA_LISTENERS: PLAINTEXT://:19092,HOST://:9092
  KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,HOST:PLAINTEXT
  KAFKA_INTER_BROKER_LISTENER_NAME: PLAINTEXT
  KAFKA_DEFAULT_REPLICATION_FACTOR: 3
  KAFKA_MIN_INSYNC_REPLICAS: 2
  KAFKA_LOG_DIRS: /tmp/odradek-must-not-be-made

services:
  controller:
    image: apache/kafka:${KAFKA_TAG:-4.0.0}
    environment:
      <<: *settings
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: controller
      KAFKA_LISTENERS: CONTROLLER://:9093
  east:
    <<: *broker
    ports: ["${PORT_1:-19094}:9092"]
    environment:
      <<: *settings
      KAFKA_NODE_ID: 10
      KAFKA_BROKER_RACK: east
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://east:19092,HOST://localhost:${PORT_1:-19094}
  west:
    <<: *broker
    ports: ["${PORT_2:-19095}:9092"]
    environment:
      <<: *settings
      KAFKA_NODE_ID: 20
      KAFKA_BROKER_RACK: west
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://west:19092,HOST://localhost:${PORT_2:-19095}
  north:
    <<: *broker
    ports: ["${PORT_3:-19096}:9092"]
    environment:
      <<: *settings
      KAFKA_NODE_ID: 30
      KAFKA_BROKER_RACK: north
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://north:19092,HOST://localhost:${PORT_3:-19096}
