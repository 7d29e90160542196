import { execFile } from 'node:child_process'
import { createHash } from 'node:crypto'
import { existsSync } from 'node:fs'
import { copyFile, mkdir, mkdtemp, readFile, rename, rm } from 'node:fs/promises'
import { homedir } from 'node:os'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { packagePath } from '../support/package-files'

const run = promisify(execFile)
const POM = packagePath('src/local-kafka/pom.xml')
const JAVA_VERSION_MIN = 17

/** The `java` to run, which is new enough for Kafka 4. */
export async function findJava(): Promise<string> {
  const { JAVA_HOME } = process.env
  const java = JAVA_HOME && existsSync(join(JAVA_HOME, 'bin')) ? join(JAVA_HOME, 'bin', 'java') : 'java'
  const advice = `install Java ${JAVA_VERSION_MIN} or newer (for example "apt install default-jre-headless" or "brew install openjdk")`
  const { stderr } = await run(java, ['-version']).catch(() =>
    Promise.reject(new Error(`the local Kafka needs Java: ${advice}`)),
  )
  const version = Number(/version "(\d+)/.exec(stderr)?.[1] ?? JAVA_VERSION_MIN)
  if (version < JAVA_VERSION_MIN) throw new Error(`the local Kafka cannot run on Java ${version}: ${advice}`)
  return java
}

/** Kafka's class path: from `KAFKA_HOME`, or else fetched once by Maven into the user's cache folder. */
export async function findClassPath(onFetch?: () => void): Promise<string> {
  const { KAFKA_HOME } = process.env
  if (KAFKA_HOME) {
    if (!existsSync(join(KAFKA_HOME, 'libs'))) {
      throw new Error(
        `KAFKA_HOME is ${KAFKA_HOME}, which has no libs folder: point it at an Apache Kafka 4 download, or unset it`,
      )
    }
    return join(KAFKA_HOME, 'libs', '*')
  }
  const version = createHash('sha256')
    .update(await readFile(POM))
    .digest('hex')
    .slice(0, 12)
  const jars = join(cacheFolder(), `kafka-${version}`)
  if (!existsSync(jars)) await fetchJars(jars, onFetch)
  return join(jars, '*')
}

function cacheFolder(): string {
  const { XDG_CACHE_HOME, LOCALAPPDATA } = process.env
  const byPlatform: Partial<Record<NodeJS.Platform, string>> = {
    darwin: join(homedir(), 'Library', 'Caches'),
    win32: LOCALAPPDATA,
  }
  return join(XDG_CACHE_HOME || (byPlatform[process.platform] ?? join(homedir(), '.cache')), 'duewheel')
}

/** Downloads into a temporary folder and then renames it, so that an interrupted download never looks complete. */
async function fetchJars(destination: string, onFetch?: () => void): Promise<void> {
  const shell = process.platform === 'win32'
  await run('mvn', ['--version'], { shell }).catch(() =>
    Promise.reject(
      new Error(
        'the local Kafka is fetched with Maven: install it (for example "apt install maven" or "brew install maven"), or set KAFKA_HOME',
      ),
    ),
  )
  onFetch?.()
  await mkdir(cacheFolder(), { recursive: true })
  const cwd = await mkdtemp(`${destination}-partial-`)
  try {
    await copyFile(POM, join(cwd, 'pom.xml'))
    await run(
      'mvn',
      ['--quiet', '--batch-mode', 'dependency:copy-dependencies', '-DincludeScope=runtime', '-DoutputDirectory=jars'],
      { cwd, shell },
    )
    await rename(join(cwd, 'jars'), destination)
  } catch (error) {
    // Another process may have got there first.
    if (existsSync(destination)) return
    const cause = /\[ERROR\] (.*)/.exec((error as { stdout?: string }).stdout ?? '')?.[1] ?? (error as Error).message
    throw new Error(`Maven could not fetch Kafka; check the network, or set KAFKA_HOME: ${cause}`, { cause: error })
  } finally {
    await rm(cwd, { recursive: true, force: true })
  }
}
