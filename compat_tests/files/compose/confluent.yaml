# Two brokers on ZooKeeper with TLS among themselves, a JAAS file, a registry and a job that makes topics.
services:
  zookeeper:
    image: confluentinc/cp-zookeeper:7.6.1
    environment:
      ZOOKEEPER_CLIENT_PORT: 2181
  kafka-1: &kafka
    image: confluentinc/cp-kafka:7.6.1
    ports:
      - "${PORT_1:-9092}:${PORT_1:-9092}"
      - "9999:9999"
    volumes:
      - ./secrets:/etc/kafka/secrets:ro
    environment: &settings
      KAFKA_BROKER_ID: 1
      KAFKA_ZOOKEEPER_CONNECT: zookeeper:2181
      KAFKA_ADVERTISED_LISTENERS: SSL://kafka-1:29092,SASL_SSL://localhost:${PORT_1:-9092}
      KAFKA_SECURITY_INTER_BROKER_PROTOCOL: SSL
      KAFKA_SASL_ENABLED_MECHANISMS: PLAIN
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 2
      KAFKA_SSL_CLIENT_AUTH: required
      KAFKA_SSL_KEYSTORE_FILENAME: broker.jks
      KAFKA_SSL_KEYSTORE_CREDENTIALS: password
      KAFKA_SSL_KEY_CREDENTIALS: password
      KAFKA_SSL_TRUSTSTORE_FILENAME: trusted.jks
      KAFKA_SSL_TRUSTSTORE_CREDENTIALS: password
      KAFKA_OPTS: -Djava.security.auth.login.config=/etc/kafka/secrets/jaas.conf
      KAFKA_HEAP_OPTS: -Xmx512m
      KAFKA_JMX_PORT: 9999
  kafka-2:
    <<: *kafka
    ports:
      - "${PORT_2:-9093}:${PORT_2:-9093}"
    environment:
      <<: *settings
      KAFKA_BROKER_ID: 2
      KAFKA_ADVERTISED_LISTENERS: SSL://kafka-2:29092,SASL_SSL://localhost:${PORT_2:-9093}
  registry:
    image: confluentinc/cp-schema-registry:7.6.1
    ports:
      - target: 8085
        published: "${PORT_4:-8081}"
    environment:
      SCHEMA_REGISTRY_HOST_NAME: registry
      SCHEMA_REGISTRY_LISTENERS: http://0.0.0.0:8085
      SCHEMA_REGISTRY_SCHEMA_COMPATIBILITY_LEVEL: full
  make-topics:
    image: confluentinc/cp-kafka:7.6.1
    command: sh -c "touch ran && kafka-topics --bootstrap-server kafka-1:29092 --create --topic orders"
    environment:
      KAFKA_BROKER_ID: ignored
      KAFKA_ZOOKEEPER_CONNECT: ignored
  shop:
    build: .
    environment:
      DATABASE_PASSWORD: ${SHOP_DATABASE_PASSWORD:?only the shop needs it}
