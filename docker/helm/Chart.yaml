apiVersion: v2
name: duewheel
description: Servers, workers and a backup of duewheel, a job scheduler on Kafka
version: 0.3.0
