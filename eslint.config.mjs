import js from '@eslint/js'
import { defineConfig } from 'eslint/config'
import globals from 'globals'
import typescript from 'typescript-eslint'

/** The folders of src/ that each folder may import. Imports point one way, towards the pure parts. */
const MAY_IMPORT = {
  runtime: [],
  wheel: [],
  schedule: [],
  store: [],
  model: ['schedule'],
  protocol: ['runtime/byte-budget', 'schedule', 'model'],
  access: ['runtime', 'schedule'],
  telemetry: ['runtime', 'model'],
  'shard/core': ['runtime/invariant', 'schedule', 'wheel', 'model'],
  shard: ['runtime', 'schedule', 'model', 'protocol', 'store/store'],
  kafka: ['runtime', 'schedule', 'protocol'],
  'kafka-config': ['runtime', 'schedule', 'kafka/options', 'kafka/errors'],
  registry: ['runtime', 'model', 'protocol'],
  namespace: ['runtime', 'model', 'protocol', 'kafka'],
  local: ['runtime', 'kafka'],
  worker: ['runtime', 'schedule', 'wheel', 'model', 'protocol', 'kafka', 'namespace', 'telemetry'],
  client: ['runtime', 'access', 'telemetry', 'model', 'protocol', 'kafka', 'namespace', 'worker/handler'],
  server: ['runtime', 'access', 'schedule', 'model', 'protocol', 'kafka', 'namespace', 'store', 'shard'],
  'server/health': ['runtime', 'schedule', 'model', 'protocol', 'kafka', 'namespace', 'shard', 'telemetry'],
  'server/http': [
    'runtime',
    'access',
    '../health',
    'schedule',
    'model',
    'protocol',
    'kafka',
    'namespace',
    'shard',
    '../ownership',
  ],
  'server/http/routes': ['runtime', 'access', 'model', 'protocol', '../../health', '../[a-z-]+$'],
  testing: ['runtime', 'schedule', 'model', 'protocol', 'store/store', 'shard', 'worker', 'client'],
  cli: [
    'runtime',
    'schedule',
    'model',
    'protocol',
    'kafka',
    'kafka-config',
    'namespace',
    'client',
    'worker',
    'local',
    'access',
    'telemetry',
    'server/defaults',
    'server/http/answers',
    'job-files',
  ],
  dashboard: ['model'],
  'dashboard/state': ['model'],
  'dashboard/parts': ['model', 'schedule/duration', '../state'],
  'dashboard/pages': ['model', 'schedule/duration', '../state', '../parts'],
  'job-files': ['schedule', 'model', 'protocol'],
}
const ONLY_IMPORTER = {
  kafkajs: 'kafka',
  rocksdb: 'store',
  fastify: 'server/http',
  '@kafkajs/confluent-schema-registry': 'registry',
}

/** No I/O at all. The rest of shard/ does its I/O through interfaces, so it is held to the same rules. */
const DETERMINISTIC = ['schedule', 'wheel', 'model', 'protocol', 'shard', 'shard/core']
const DETERMINISTIC_PACKAGES = [
  'node:buffer',
  'cron-parser',
  'cronstrue',
  'fastest-levenshtein',
  'avsc',
  '@node-rs/crc32',
]

const refuse = (selector, message) => ({ selector, message })
const AMBIENT = 'Time, chance and I/O are passed in, so that a simulation can replay them.'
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

function rulesFor(folder, allowed) {
  const up = String.raw`\.\./`.repeat(folder.split('/').length)
  const paths = allowed.map((path) => (path.startsWith('..') ? path : up + path))
  const unlessAllowed = allowed.length === 0 ? '' : `(?!(${paths.join('|')})(/|$))`
  const patterns = [
    {
      regex: String.raw`^${unlessAllowed}\.\./`,
      message: `${folder} may import only: ${allowed.join(', ') || 'itself'}.`,
    },
    ...Object.entries(ONLY_IMPORTER)
      .filter(([, importer]) => importer !== folder)
      .map(([name, importer]) => ({ regex: `^${name}(/|$)`, message: `Only ${importer} imports it.` })),
  ]
  if (!DETERMINISTIC.includes(folder)) return { 'no-restricted-imports': ['error', { patterns }] }
  patterns.push({ regex: String.raw`^(?!\.|(${DETERMINISTIC_PACKAGES.join('|')})$)`, message: AMBIENT })
  return {
    'no-restricted-imports': ['error', { patterns }],
    'no-restricted-globals': ['error', ...AMBIENT_GLOBALS.map((name) => ({ name, message: AMBIENT }))],
    'no-restricted-syntax': ['error', ...DETERMINISTIC_SYNTAX, ...(folder === 'shard' ? [] : SYNCHRONOUS_SYNTAX)],
  }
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
      '@typescript-eslint/switch-exhaustiveness-check': ['error', { considerDefaultExhaustiveForUnions: true }],
    },
  },
  Object.entries(MAY_IMPORT).map(([folder, allowed]) => ({
    files: [`src/${folder}/*.{ts,tsx}`],
    rules: rulesFor(folder, allowed),
  })),
)
