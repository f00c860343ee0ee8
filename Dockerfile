# docker build --tag odradek .
# docker run --rm --publish 127.0.0.1:9092:9092 odradek

# The full image has a compiler, for the one loop that has a twin in C.
FROM python:3.13 AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/odradek && /opt/odradek/bin/pip install --no-cache-dir --constraint constraints.txt ".[all]"

FROM python:3.13-slim
COPY --from=build /opt/odradek /opt/odradek
COPY docker/server.properties /etc/odradek/server.properties
# For the health checks that were written for Kafka's images.
RUN apt-get update && apt-get install --yes --no-install-recommends netcat-openbsd && rm -r /var/lib/apt/lists
COPY docker/kafka-tool /opt/kafka/bin/
RUN for tool in topics consumer-groups console-producer console-consumer configs acls broker-api-versions cluster; do \
        ln -s kafka-tool /opt/kafka/bin/kafka-$tool && ln -s kafka-tool /opt/kafka/bin/kafka-$tool.sh; \
    done && mkdir -p /opt/bitnami/kafka && ln -s /opt/kafka/bin /opt/bitnami/kafka/bin
ENV PATH="/opt/odradek/bin:/opt/kafka/bin:$PATH"
# Where Kafka's images keep data. Ours goes there too if a volume is mounted there, which takes the folder's owner.
ENV ODRADEK_OTHER_DATA_FOLDERS=/var/lib/kafka/data,/bitnami/kafka/data,/kafka/kafka-logs
RUN useradd --uid 1000 odradek && \
    install --directory --owner odradek /data /var/lib/kafka /var/lib/kafka/data /bitnami /bitnami/kafka /kafka
USER 1000
WORKDIR /data
VOLUME /data
EXPOSE 9092 19092
# /dev/shm is empty at each start of a container, so a ready file cannot be left over from a crash.
HEALTHCHECK --interval=2s --start-period=60s CMD ["test", "-f", "/dev/shm/odradek.json"]
ENTRYPOINT ["odradek", "serve", "/etc/odradek/server.properties", "--from-env", "--ready-file", "/dev/shm/odradek.json"]
