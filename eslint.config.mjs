import js from '@eslint/js'
import { defineConfig } from 'eslint/config'
import globals from 'globals'
import typescript from 'typescript-eslint'
import { importDirection, noImportCycle } from './test/lint/import-rules.mjs'

const KAFKA_RECORDS = ['kafka/log', 'kafka/log-records']
const BELOW_THE_PROGRAMS = ['support', 'model', 'protocol', 'kafka', 'namespace']
const BELOW_THE_SHARD = ['support', 'model', 'protocol', 'store/store', ...KAFKA_RECORDS]

/** What each folder or file of src/ may import, beside itself. The most specific entry counts. */
const MAY_IMPORT = {
  support: [],
  store: [],
  kafka: ['support'],
  model: ['support'],
  protocol: ['support', 'model', ...KAFKA_RECORDS],
  namespace: ['support', 'model', 'protocol', 'kafka'],
  'shard/core/job': ['support', 'model'],
  'shard/core/queue': ['support', 'model', 'shard/core/job'],
  'shard/core/persist': ['support', 'model', 'shard/core/job', 'shard/core/queue'],
  'shard/core': ['support', 'model'],
  'shard/format': [...BELOW_THE_SHARD, 'shard/core'],
  'shard/queries': [...BELOW_THE_SHARD, 'shard/core', 'shard/format'],
  'shard/health': ['shard/core', 'shard/queries'],
  'shard/driver': [...BELOW_THE_SHARD, 'shard/core', 'shard/format', 'shard/queries', 'shard/health'],
  shard: BELOW_THE_SHARD,
  access: ['support', 'model'],
  claiming: BELOW_THE_PROGRAMS,
  backup: [...BELOW_THE_PROGRAMS, 'store/store', 'shard'],
  server: [...BELOW_THE_PROGRAMS, 'access', 'claiming', 'store', 'shard', 'local-kafka'],
  'local-kafka': ['support', 'kafka'],
  worker: [
    ...BELOW_THE_PROGRAMS,
    'claiming',
    'client/call-server',
    'client/check-command',
    'client/codec',
    'client/command-encoder',
    'client/job-input',
    'client/job-types',
    'client/server-address',
  ],
  client: BELOW_THE_PROGRAMS,
  conformance: [...BELOW_THE_PROGRAMS, 'claiming/lease', 'client', 'local-kafka', 'server/start-server'],
  testing: ['support', 'model', 'protocol', 'store/store', 'shard', 'worker', 'client'],
  // The server and the store are loaded with import(), so that other commands work without RocksDB.
  cli: [
    ...BELOW_THE_PROGRAMS,
    'access',
    'client',
    'worker',
    'backup',
    'local-kafka/ports',
    'server/defaults',
    'server/http/answers',
  ],
  dashboard: ['support', 'model'],
}
const ONLY_IMPORTER = {
  kafkajs: 'kafka',
  rocksdb: 'store',
  fastify: 'server/http',
  '@kafkajs/confluent-schema-registry': 'protocol/encoding',
}

/** No I/O at all. The rest of shard/ does its I/O through interfaces, so it is held to the same rules. */
const DETERMINISTIC = { files: ['src/{model,protocol,shard}/**/*.ts'], ignores: ['src/protocol/encoding/registry-*'] }
const DETERMINISTIC_PACKAGES = [
  'node:buffer',
  'cron-parser',
  'cronstrue',
  'fastest-levenshtein',
  'lossless-json',
  'avsc',
  '@node-rs/crc32',
]

const PURE_SUPPORT = [
  'digest',
  'exact-json',
  'invalid-value',
  'invariant',
  'json-schema',
  'memo',
  'plural',
  'raw-json',
  'rule-to-text',
  'stable-hash',
  'telemetry/trace-context',
  'time-wheel',
]

const refuse = (selector, message) => ({ selector, message })
const AMBIENT = 'Time, chance and I/O are passed in, so that a simulation can replay them.'
const IMPURE_PACKAGES = { regex: String.raw`^(?!\.|(${DETERMINISTIC_PACKAGES.join('|')})$)`, message: AMBIENT }
const DETERMINISTIC_SYNTAX = [
  refuse("MemberExpression[object.name='Date'][property.name='now']", AMBIENT),
  refuse("NewExpression[callee.name='Date'][arguments.length=0]", AMBIENT),
  refuse("MemberExpression[object.name='Math'][property.name='random']", AMBIENT),
  refuse("ImportSpecifier[imported.name='systemClock']", AMBIENT),
  refuse('ImportExpression', AMBIENT),
]
const SYNCHRONOUS_SYNTAX = [
  refuse(':function[async=true]', 'Deciding is synchronous.'),
  refuse("NewExpression[callee.name='Promise']", 'Deciding is synchronous.'),
]
const AMBIENT_GLOBALS = [
  'process',
  'performance',
  'console',
  'crypto',
  'fetch',
  'require',
  'globalThis',
  'setTimeout',
  'setInterval',
  'setImmediate',
  'queueMicrotask',
]

export default defineConfig(
  { ignores: ['dist/', '.duewheel/'] },
  js.configs.recommended,
  {
    languageOptions: { globals: globals.node },
    rules: {
      curly: ['error', 'multi-line'],
      eqeqeq: ['error', 'smart'],
      'prefer-const': 'error',
      'max-lines': ['error', 400],
    },
  },
  { files: ['**/*.js'], languageOptions: { sourceType: 'commonjs' } },
  { files: ['{test,bench}/**/*.ts'], languageOptions: { parser: typescript.parser } },
  { files: ['test/**'], languageOptions: { globals: globals.jest } },
  {
    files: ['src/**/*.{ts,tsx}'],
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      // Large packages are loaded on first use. Unlike `import()`, `require` does that synchronously, and in users' Jest.
      '@typescript-eslint/no-require-imports': 'off',
      '@typescript-eslint/switch-exhaustiveness-check': ['error', { considerDefaultExhaustiveForUnions: true }],
    },
  },
  {
    files: ['src/**/*.{ts,tsx}'],
    plugins: {
      duewheel: {
        rules: { 'import-direction': importDirection(MAY_IMPORT, ONLY_IMPORTER), 'no-import-cycle': noImportCycle },
      },
    },
    rules: { 'duewheel/import-direction': 'error', 'duewheel/no-import-cycle': 'error' },
  },
  {
    files: ['src/**/*.ts'],
    ignores: ['src/dashboard/**'],
    rules: {
      'no-restricted-properties': [
        'error',
        {
          object: 'AbortSignal',
          property: 'any',
          message: 'On Node 20 it loses timeouts, and leaks: use linkedAbort.',
        },
      ],
    },
  },
  {
    ...DETERMINISTIC,
    rules: {
      'no-restricted-imports': ['error', { patterns: [IMPURE_PACKAGES] }],
      'no-restricted-globals': ['error', ...AMBIENT_GLOBALS.map((name) => ({ name, message: AMBIENT }))],
      'no-restricted-syntax': ['error', ...DETERMINISTIC_SYNTAX],
    },
  },
  {
    ...DETERMINISTIC,
    files: ['src/{model,protocol,shard/core}/**/*.ts'],
    rules: { 'no-restricted-syntax': ['error', ...DETERMINISTIC_SYNTAX, ...SYNCHRONOUS_SYNTAX] },
  },
  // The core imports the pure parts of support/, and no other.
  {
    files: ['src/{model,shard/core}/**/*.ts'],
    rules: {
      'no-restricted-imports': [
        'error',
        {
          patterns: [IMPURE_PACKAGES, { regex: `/support/(?!(${PURE_SUPPORT.join('|')})$)`, message: AMBIENT }],
        },
      ],
    },
  },
)
