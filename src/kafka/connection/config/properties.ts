import { readFileSync } from 'node:fs'
import { dirname, resolve } from 'node:path'
import { parse } from 'dot-properties'

export interface Properties {
  /** The value of the first of these names that is set. */
  get: (...names: string[]) => string | undefined
  /** Resolves a relative path against the properties file's directory. */
  pathOf: (path: string) => string
}

type Values = Partial<Record<string, string>>

// A backslash is an escape for Java, and an ordinary character for librdkafka. The settings' names tell which is meant.
const JAVA_NAME =
  /^(sasl\.(jaas|login|client)\.|ssl\.truststore\.|ssl\.keystore\.(type|key|certificate)|config\.providers)/
const LIBRDKAFKA_NAME =
  /^(sasl\.(username|password|mechanisms|oauthbearer\.(method|client\.(id|secret)))|ssl\.(ca|certificate|key)\.location)$/
const SHARED_SECRET_NAME =
  /^(ssl\.key(store)?\.password|.*basic\.auth\.user\.info|sasl\.oauthbearer\..*\.(passphrase|credentials\.client\.secret))$/
const SHARED_PATH_NAME = /^(ssl\.keystore\.location|sasl\.oauthbearer\..*\.file)$/
const SETTING_LINE = /^[ \t]*([\w.]+)[ \t]*=.*/gm

/** Java's `${provider:key}` and `${provider:path:key}`. */
const PLACEHOLDER = /\$\{([^}:]+):(?:([^}]*):)?([^}]*)\}/g
/** The config providers that come with Kafka, under the aliases that people usually give them. */
const PROVIDER_CLASSES: Values = {
  env: 'EnvVarConfigProvider',
  file: 'FileConfigProvider',
  dir: 'DirectoryConfigProvider',
}

/** Reads a properties file of Java's or librdkafka's. A setting that cannot be read throws only when it is asked for. */
export function readProperties(file: string): Properties {
  const text = readText(file)
  const names = Array.from(text.matchAll(SETTING_LINE), ([, name]) => name!)
  const hasJavaName = names.some((name) => JAVA_NAME.test(name))
  const hasLibrdkafkaName = names.some((name) => LIBRDKAFKA_NAME.test(name))
  const isLiteral = (name: string): boolean =>
    LIBRDKAFKA_NAME.test(name) ||
    (hasLibrdkafkaName && !hasJavaName && (SHARED_SECRET_NAME.test(name) || SHARED_PATH_NAME.test(name)))

  const ambiguous = new Set<string>()
  const escaped = text.replace(SETTING_LINE, (line, name: string) => {
    if (hasJavaName === hasLibrdkafkaName && SHARED_SECRET_NAME.test(name) && line.includes('\\')) ambiguous.add(name)
    return isLiteral(name) ? line.replaceAll('\\', '\\\\') : line
  })
  const values = parse(escaped) as Values
  const pathOf = (path: string): string => resolve(dirname(file), path)

  const get = (...wanted: string[]): string | undefined => {
    const name = wanted.find((name) => values[name] !== undefined)
    if (name === undefined) return undefined
    if (ambiguous.has(name)) {
      throw new Error(
        `${name} has a backslash, which Java and librdkafka read differently, and the file could be for either: ` +
          'put the value in an environment variable, and write ${env:NAME}',
      )
    }
    return withPlaceholdersFilled(name, values, pathOf)
  }
  return { get, pathOf }
}

function withPlaceholdersFilled(name: string, values: Values, pathOf: Properties['pathOf']): string {
  return values[name]!.trim().replace(PLACEHOLDER, (written, alias: string, path: string | undefined, key: string) => {
    const provider = values[`config.providers.${alias}.class`]?.trim().split('.').at(-1) ?? PROVIDER_CLASSES[alias]
    // As in Java, text that names no provider is only text.
    if (provider === undefined) return written
    const value = provide(provider, pathOf(path ?? ''), key)
    if (value === undefined) throw new Error(`${name} refers to ${written}, which is not set`)
    return value
  })
}

function provide(provider: string, path: string, key: string): string | undefined {
  if (provider === PROVIDER_CLASSES.env) return process.env[key]
  if (provider === PROVIDER_CLASSES.file) return (parse(readText(path)) as Values)[key]?.trim()
  if (provider === PROVIDER_CLASSES.dir) return readText(resolve(path, key)).trim()
  throw new Error(`the config provider ${provider} is not built in: use ${Object.values(PROVIDER_CLASSES).join(', ')}`)
}

/** Windows tools often save UTF-16, or UTF-8 with a byte order mark. */
function readText(file: string): string {
  const bytes = readFileSync(file)
  return new TextDecoder(bytes[0] === 0xff ? 'utf-16le' : 'utf-8').decode(bytes)
}
