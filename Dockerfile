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
ENV PATH="/opt/odradek/bin:$PATH"
# The others are where Kafka's images keep data. A volume that is mounted there takes the folder's owner.
RUN useradd --uid 1000 odradek && \
    install --directory --owner odradek /data /var/lib/kafka /var/lib/kafka/data /bitnami /bitnami/kafka /kafka
USER 1000
WORKDIR /data
VOLUME /data
EXPOSE 9092 19092
# /dev/shm is empty at each start of a container, so a ready file cannot be left over from a crash.
HEALTHCHECK --interval=2s --start-period=60s CMD ["test", "-f", "/dev/shm/odradek.json"]
ENTRYPOINT ["odradek", "serve", "/etc/odradek/server.properties", "--from-env", "--ready-file", "/dev/shm/odradek.json"]
