import { createHash } from 'node:crypto'
import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { Registry } from 'prom-client'
import { buildProgram, withSubcommands } from '../../src/cli/program'
import { LIMITS } from '../../src/model/limits'
import { FINDING_CODES } from '../../src/model/overview'
import { Names } from '../../src/protocol/names'
import { ServerMetrics } from '../../src/server/health/metrics'
import { PROBLEM_STATUSES } from '../../src/server/http/answers'
import { buildHttpServer } from '../../src/server/http/app'
import { workerMeter } from '../../src/worker/handlers/metrics'
import { exportFacts } from './exports'

// All that users' programs can depend on, as lines. Each is worded so that a compatible change only adds lines, and
// any other takes one away. What an input demands is therefore one line for all of it.

const SCHEMAS = join(__dirname, '../../schemas')
const readJson = (...path) => JSON.parse(readFileSync(join(SCHEMAS, ...path), 'utf8'))
const withoutDocs = (schema) => JSON.stringify(schema, (name, value) => (name === 'doc' ? undefined : value))

function* flagFacts() {
  for (const command of withSubcommands(buildProgram())) {
    const name = `cli ${command.parent?.parent ? `${command.parent.name()} ` : ''}${command.name()}`
    const mandatory = command.options.filter(({ mandatory }) => mandatory).map(({ long }) => long)
    yield `${name} demands ${command.registeredArguments.filter(({ required }) => required).length} arguments and [${mandatory}]`
    for (const index of command.registeredArguments.keys()) yield `${name} takes argument ${index + 1}`
    for (const { long, required, envVar, defaultValue, argChoices = [] } of command.options) {
      yield [name, long, required && 'VALUE', envVar, defaultValue !== undefined && `default ${defaultValue}`]
        .filter(Boolean)
        .join(' ')
      for (const choice of argChoices) yield `${name} ${long} takes ${choice}`
    }
  }
}

/** An input may come to take more, and an output to promise more. */
export function* schemaFacts(path, schema, isInput) {
  const { $ref, type = 'anything', properties = {}, required = [], items, additionalProperties, anyOf = [] } = schema
  if ($ref) return yield `${path} is ${$ref.split('/').at(-1)}`
  if (isInput) for (const one of [type].flat()) yield `${path} takes ${one}`
  else yield `${path} is ${type}`
  for (const choice of schema.enum ?? []) yield `${path} can be ${choice}`
  const bounds = ['minimum', 'maximum', 'maxLength', 'maxItems', 'pattern', 'default'].filter((name) => name in schema)
  if (isInput && bounds.length > 0) yield `${path} has ${bounds.map((name) => `${name} ${schema[name]}`)}`
  if (isInput && schema.properties) yield `${path} demands [${required}]`
  for (const [name, inner] of Object.entries(properties)) {
    if (!isInput && required.includes(name)) yield `${path}.${name} is always there`
    if (inner) yield* schemaFacts(`${path}.${name}`, inner, isInput)
  }
  for (const inner of [items, additionalProperties, ...anyOf]) {
    if (inner?.constructor?.name === 'Object') yield* schemaFacts(`${path}[]`, inner, isInput)
  }
}

async function openApiDocument() {
  const app = buildHttpServer({})
  await app.ready()
  return app.swagger()
}

function* routeFacts({ paths, components }) {
  for (const [path, methods] of Object.entries(paths)) {
    for (const [method, { parameters = [], requestBody, responses, security }] of Object.entries(methods)) {
      const name = `http ${method.toUpperCase()} ${path}`
      yield `${name} demands ${security ? 'no' : 'a'} token and ${requestBody?.required ? 'a' : 'no'} body`
      for (const parameter of parameters) yield* schemaFacts(`${name} ?${parameter.name}`, parameter.schema, true)
      for (const [type, { schema }] of Object.entries(requestBody?.content ?? {})) {
        yield* schemaFacts(`${name} ${type}`, schema, true)
      }
      for (const [status, { content }] of Object.entries(responses).filter(([status]) => status < 300)) {
        for (const { schema } of Object.values(content)) yield* schemaFacts(`${name} ${status}`, schema, false)
      }
    }
  }
  for (const [name, schema] of Object.entries(components.schemas)) {
    if (name !== 'Command') yield* schemaFacts(`http ${name}`, schema, name === 'TypeChanges')
  }
}

function* recordFacts() {
  for (const name of readdirSync(SCHEMAS)
    .filter((file) => file.endsWith('.avsc'))
    .map((file) => file.split('.')[0])) {
    yield* schemaFacts(`json ${name}`, readJson(`${name}.schema.json`), name === 'command')
    const { fields, ...record } = readJson(`${name}.avsc`)
    yield `avro ${name} is ${withoutDocs(record)} and demands [${fields.filter((field) => !('default' in field)).map((field) => field.name)}]`
    for (const field of fields) yield `avro ${name} has ${withoutDocs(field)}`
  }
  yield `json status-event demands [${readJson('status-event.schema.json').required}]`
}

/** A stored record has no schema id, so a released format's schemas can never change. A later format adds to them. */
function* storageFacts() {
  const isInFormat1 = ({ since = 1 }) => since === 1
  for (const file of readdirSync(join(SCHEMAS, 'state')).filter((file) => isInFormat1(readJson('state', file)))) {
    const schema = JSON.parse(withoutDocs(readJson('state', file)), (_, value) => {
      if (Array.isArray(value)) return value.filter(isInFormat1)
      // A name is not in the bytes, so a field may get a new one.
      return value?.aliases ? { ...value, name: value.aliases[0], aliases: undefined } : value
    })
    yield `format 1 ${file} ${createHash('sha256').update(JSON.stringify(schema)).digest('hex').slice(0, 16)}`
  }
}

function* nameFacts() {
  const names = new Names('NS')
  for (const name of [
    ...Object.values(names),
    names.run('TYPE'),
    names.workerGroup('TYPE'),
    names.transactionalId(0),
  ]) {
    yield `kafka ${name}`
  }
  for (const [code, status] of Object.entries(PROBLEM_STATUSES)) yield `problem ${code} ${status}`
  for (const code of FINDING_CODES) yield `finding ${code}`
  for (const [name, limit] of Object.entries(LIMITS)) yield `limit ${name} ${limit}`
  const registry = Registry.merge([new ServerMetrics('NS').registry])
  workerMeter(registry, { namespace: 'NS', types: [], slots: [] })
  for (const { name, type, labelNames = [] } of registry.getMetricsAsArray()) {
    yield `metric ${name} ${type} {${labelNames}}`
  }
}

export async function surface() {
  const kinds = [
    flagFacts(),
    routeFacts(await openApiDocument()),
    recordFacts(),
    storageFacts(),
    nameFacts(),
    exportFacts(),
  ]
  return [...new Set(kinds.flatMap((facts) => [...facts]))]
}

export const RECORD = join(__dirname, 'surface.txt')
export const recorded = () => readFileSync(RECORD, 'utf8').split('\n').filter(Boolean)
