export const SERVER_DEFAULTS = { partitions: 12, host: '127.0.0.1', port: 7420, standbys: 1, retention: '7d' }
