# One broker with no id, with the address settings of Kafka 2, and with topics.
version: "2"
services:
  zookeeper:
    image: wurstmeister/zookeeper
    ports:
      - "2181:2181"
  kafka:
    image: wurstmeister/kafka:2.13-2.8.1
    ports:
      - "${PORT_1:-9092}:9092"
    environment:
      HOSTNAME_COMMAND: touch ran
      KAFKA_ADVERTISED_PORT: ${PORT_1:-9092}
      KAFKA_ZOOKEEPER_CONNECT: zookeeper:2181
      KAFKA_CREATE_TOPICS: "orders:3:1,prices:1:1:compact"
    volumes:
      - /var/run/docker.sock:/var/run/docker.sock
