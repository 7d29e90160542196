<?xml version="1.0" encoding="UTF-8"?>
<!-- Debezium's JDBC sink, less what the worker has and the drivers of other databases. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>duewheel</groupId>
  <artifactId>jdbc-sink</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>io.debezium</groupId>
      <artifactId>debezium-connector-jdbc</artifactId>
      <version>3.6.0.Final</version>
      <exclusions>
        <exclusion><groupId>*</groupId><artifactId>hibernate-agroal</artifactId></exclusion>
        <exclusion><groupId>*</groupId><artifactId>hibernate-core</artifactId></exclusion>
        <exclusion><groupId>org.apache.kafka</groupId><artifactId>*</artifactId></exclusion>
        <exclusion><groupId>org.slf4j</groupId><artifactId>*</artifactId></exclusion>
        <exclusion><groupId>com.fasterxml.jackson.core</groupId><artifactId>*</artifactId></exclusion>
        <exclusion><groupId>*</groupId><artifactId>ojdbc11</artifactId></exclusion>
        <exclusion><groupId>*</groupId><artifactId>mssql-jdbc</artifactId></exclusion>
        <exclusion><groupId>*</groupId><artifactId>mysql-connector-j</artifactId></exclusion>
        <exclusion><groupId>*</groupId><artifactId>mariadb-java-client</artifactId></exclusion>
      </exclusions>
    </dependency>
    <dependency>
      <groupId>org.hibernate.orm</groupId>
      <artifactId>hibernate-agroal</artifactId>
      <version>7.2.19.Final</version>
    </dependency>
  </dependencies>
</project>
