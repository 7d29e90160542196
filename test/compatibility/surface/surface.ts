import { readdirSync } from 'node:fs'
import { Registry } from 'prom-client'
import { buildProgram, withSubcommands } from '../../../src/cli/program'
import { LIMITS } from '../../../src/model/limits'
import { FINDING_CODES } from '../../../src/model/overview'
import { Names } from '../../../src/protocol/names'
import { ServerMetrics } from '../../../src/server/health/metrics'
import { PROBLEM_STATUSES } from '../../../src/server/http/answers'
import { buildHttpServer } from '../../../src/server/http/app'
import { packagePath, readPackageJson } from '../../../src/support/package-files'
import { workerMeter } from '../../../src/worker/handlers/metrics'
import { libraryFacts } from './library'
import { fact } from './record'
import { avroFacts, schemaFacts } from './schemas'

function* commandLineFacts(isShown) {
  for (const command of withSubcommands(buildProgram())) {
    const subject = `cli ${command.parent?.parent ? `${command.parent.name()} ` : ''}${command.name()}`
    const mandatory = command.options.filter(({ mandatory }) => mandatory).map(({ long }) => long)
    yield fact(subject, '(demands)', [
      command.registeredArguments.filter(({ required }) => required).length,
      ...mandatory,
    ])
    for (const index of command.registeredArguments.keys()) yield fact(subject, '(arguments)', index + 1)
    for (const { long, required, envVar, defaultValue, argChoices = [] } of command.options) {
      if (!isShown(long) && !(envVar && isShown(envVar))) continue
      const usualEnvVar = `DUEWHEEL_${long.slice(2).replaceAll('-', '_').toUpperCase()}`
      const values = [
        required ? 'value' : 'switch',
        envVar === usualEnvVar ? 'env' : envVar,
        defaultValue !== undefined && `default=${defaultValue}`,
        ...argChoices.filter(isShown).map((choice) => `"${choice}"`),
      ]
      for (const value of values.filter(Boolean)) yield fact(subject, long, value)
    }
  }
}

async function openApiDocument() {
  const app = buildHttpServer({})
  await app.ready()
  return app.swagger()
}

function* httpFacts({ paths, components }, isShown) {
  const [input, output] = [true, false].map((isInput) => ({ isInput, isShown }))
  for (const [path, methods] of Object.entries(paths).filter(([path]) => isShown(path))) {
    for (const [method, { parameters = [], requestBody, responses, security }] of Object.entries(methods)) {
      const route = `${method.toUpperCase()} ${path}`
      yield fact(route, '(demands)', [security ? [] : 'token', requestBody?.required ? 'body' : []].flat())
      const query = parameters.filter((parameter) => parameter.in === 'query')
      if (query.length > 0) {
        const properties = Object.fromEntries(query.map(({ name, schema }) => [name, schema]))
        const required = query.filter(({ required }) => required).map(({ name }) => name)
        yield* schemaFacts(`${route}?`, { properties, required }, input)
      }
      for (const [type, { schema }] of Object.entries(requestBody?.content ?? {})) {
        yield fact(route, '(takes)', type)
        yield* schemaFacts(`${route} body`, schema, input)
      }
      for (const [status, { content }] of Object.entries(responses).filter(([status]) => status < 300)) {
        yield fact(route, '(answers)', status)
        for (const { schema } of Object.values(content)) yield* schemaFacts(`${route} ${status}`, schema, output)
      }
    }
  }
  for (const [name, schema] of Object.entries(components.schemas)) {
    // A command's facts come from its own JSON Schema.
    if (name !== 'Command') yield* schemaFacts(`http ${name}`, schema, name.endsWith('Changes') ? input : output)
  }
}

function* kafkaRecordFacts(isShown) {
  for (const file of readdirSync(packagePath('schemas')).filter((file) => file.endsWith('.avsc'))) {
    const name = file.replace('.avsc', '')
    const schema = readPackageJson(`schemas/${name}.schema.json`)
    yield* schemaFacts(`json ${name}`, schema, { isInput: name === 'command', isShown })
    // Workers write these too.
    if (name === 'status-event') yield fact(`json ${name}`, '(demands)', schema.required)
    yield* avroFacts(`avro ${name}`, readPackageJson(`schemas/${file}`))
  }
}

function* nameFacts(isShown) {
  const names = new Names('NS')
  for (const name of [
    ...Object.values(names),
    names.run('TYPE'),
    names.workerGroup('TYPE'),
    names.transactionalId(0),
  ]) {
    yield fact('kafka', name)
  }
  for (const [code, status] of Object.entries(PROBLEM_STATUSES)) if (isShown(code)) yield fact('problem', code, status)
  for (const code of FINDING_CODES.filter(isShown)) yield fact('finding', code)
  for (const [name, limit] of Object.entries(LIMITS)) yield fact('limit', name, limit)
  const registry = Registry.merge([new ServerMetrics('NS').registry])
  workerMeter(registry, { namespace: 'NS', types: [], slots: [] })
  for (const { name, type, labelNames = [] } of registry.getMetricsAsArray()) {
    if (isShown(name) || isShown(name.replace('duewheel_', ''))) yield fact('metric', name, `${type}{${labelNames}}`)
  }
}

/** The facts of today's code, about the parts whose names pass `isShown`. See record.ts. */
export async function surface(isShown = () => true) {
  return new Set([
    ...commandLineFacts(isShown),
    ...httpFacts(await openApiDocument(), isShown),
    ...kafkaRecordFacts(isShown),
    ...nameFacts(isShown),
    ...libraryFacts(isShown),
  ])
}
