module.exports = globalThis.unsandboxedKafkajs
