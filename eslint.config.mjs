import { join, posix, relative, sep } from 'node:path'
import js from '@eslint/js'
import { defineConfig } from 'eslint/config'
import globals from 'globals'
import typescript from 'typescript-eslint'

const KAFKA_RECORDS = ['kafka/log', 'kafka/log-records']
const BELOW_THE_PROGRAMS = ['support', 'model', 'protocol', 'kafka', 'namespace']

/** What each folder of src/ may import, beside itself. The most specific entry counts. */
const MAY_IMPORT = {
  support: [],
  store: [],
  kafka: ['support'],
  model: ['support'],
  protocol: ['support', 'model', ...KAFKA_RECORDS],
  namespace: ['support', 'model', 'protocol', 'kafka'],
  'shard/core': ['support', 'model'],
  shard: ['support', 'model', 'protocol', 'store/store', ...KAFKA_RECORDS],
  server: [...BELOW_THE_PROGRAMS, 'store', 'shard', 'local-kafka'],
  'local-kafka': ['support', 'kafka'],
  worker: [...BELOW_THE_PROGRAMS, 'client/check-command', 'client/job-input', 'client/job-types'],
  client: BELOW_THE_PROGRAMS,
  testing: ['support', 'model', 'protocol', 'store/store', 'shard', 'worker', 'client'],
  // The server and the store are loaded with import(), so that other commands work without RocksDB.
  cli: [...BELOW_THE_PROGRAMS, 'client', 'worker', 'local-kafka/ports', 'server/defaults', 'server/http/answers'],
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
  'invariant',
  'invalid-value',
  'json-schema',
  'memo',
  'plural',
  'raw-json',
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

const SOURCE = join(import.meta.dirname, 'src')
const isWithin = (path, folder) => path === folder || path.startsWith(`${folder}/`)

/** Why a file of src/ may not have that import, if it may not. */
function faultOfImport(file, specifier) {
  if (!specifier.startsWith('.')) {
    const [, importer] = Object.entries(ONLY_IMPORTER).find(([name]) => isWithin(specifier, name)) ?? []
    return importer && !isWithin(file, importer) ? `Only ${importer} imports it.` : null
  }
  const [folder] = Object.keys(MAY_IMPORT)
    .filter((folder) => isWithin(file, folder))
    .sort((left, right) => right.length - left.length)
  const target = posix.join(posix.dirname(file), specifier)
  if (!folder || [folder, ...MAY_IMPORT[folder]].some((allowed) => isWithin(target, allowed))) return null
  return `${folder} may import only: ${MAY_IMPORT[folder].join(', ') || 'itself'}.`
}

const importDirection = {
  create: (context) => ({
    'ImportDeclaration, ExportNamedDeclaration[source]'({ source }) {
      const message = faultOfImport(relative(SOURCE, context.filename).replaceAll(sep, '/'), source.value)
      if (message) context.report({ node: source, message })
    },
  }),
}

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
    plugins: { duewheel: { rules: { 'import-direction': importDirection } } },
    rules: { 'duewheel/import-direction': 'error' },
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
