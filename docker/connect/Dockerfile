FROM maven:3.9-eclipse-temurin-17 AS jars
COPY fetch-jars /src/
COPY jars /src/jars
RUN /src/fetch-jars /opt/connect

FROM eclipse-temurin:17-jre
COPY --from=jars /opt/connect /opt/connect
RUN install --directory --owner=nobody /var/lib/connect
WORKDIR /etc/connect
COPY worker.properties *.json ./
USER nobody
ENTRYPOINT ["java", "-cp", "/opt/connect/lib/*", "org.apache.kafka.connect.cli.ConnectStandalone", "worker.properties"]
