/** `sessionTimeout` is the shortest that brokers allow by default. */
export const SERVER_DEFAULTS = { host: '127.0.0.1', port: 7420, standbys: 1, sessionTimeout: '6s' }
