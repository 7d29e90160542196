// A run has one checkpoint, which `job.checkpoint` and `job.step` share. It is the handler's own value, or once there
// are steps, `{"$steps": {name: result}, "value": value}`. The SDKs use the same form.
import { whyCheckpointIsRefused } from '../../model/checkpoints'
import { isObject } from '../../model/field-readers'
import { parseExact, stringifyExact } from '../../support/exact-json'
import { quote } from '../../support/invalid-value'
import { messageOf } from '../../support/logger'
import { rawMember, rawMembers } from '../../support/raw-json'
import { throwIfError } from './error-text'
import { isSnooze, PermanentError } from './handler'

const STEPS = '$steps'

/** Both are JSON text, so that a handler which changes an object afterwards changes nothing that was saved. */
interface Contents {
  value: string | undefined
  steps: ReadonlyMap<string, string>
}

const isWrapped = (value: unknown): boolean => isObject(value) && isObject(value[STEPS])

function decode(json: string | undefined): Contents {
  if (json === undefined || !isWrapped(JSON.parse(json))) return { value: json, steps: new Map() }
  const steps = rawMembers(rawMember(json, STEPS)!).map(({ name, text }) => [name, text] as const)
  return { value: rawMember(json, 'value'), steps: new Map(steps) }
}

/** In a report, a bare null would mean no checkpoint. */
function encode({ value, steps }: Contents): string {
  if (steps.size === 0 && value !== undefined && value !== 'null' && !isWrapped(JSON.parse(value))) return value
  const members = Array.from(steps, ([name, result]) => `${JSON.stringify(name)}:${result}`)
  return `{"${STEPS}":{${members.join()}}${value === undefined ? '' : `,"value":${value}`}}`
}

function jsonOf(value: unknown, subject: string): string {
  try {
    return stringifyExact(value) ?? 'null'
  } catch (error) {
    throw new PermanentError(`${subject} cannot be written as JSON: ${messageOf(error)}`)
  }
}

/** One attempt's view of its run's checkpoint. */
export class Checkpoints {
  private contents: Contents
  private readonly usedStepNames = new Set<string>()
  /** With a codec: each checkpoint waits for the one before, which a quicker encoding could otherwise overtake. */
  private lastSaved: Promise<unknown> = Promise.resolve()

  /** `send` resolves once Kafka has the checkpoint. */
  constructor(
    given: string | undefined,
    private readonly send: (json: string) => Promise<void>,
    private readonly applyCodec?: (json: string) => Promise<string>,
  ) {
    this.contents = decode(given)
  }

  static valueIn(given: string): unknown {
    const { value } = decode(given)
    return value === undefined ? undefined : parseExact(value)
  }

  async saveValue(value: unknown): Promise<void> {
    await this.save({ ...this.contents, value: jsonOf(value, 'the checkpoint') })
  }

  /** The result goes through JSON the first time too, so that a handler sees the same whether it was retried or not. */
  async step(name: string, work: () => unknown): Promise<unknown> {
    if (typeof name !== 'string' || typeof work !== 'function') {
      throw new TypeError('step() takes a name and a function')
    }
    // A loop that reuses a name would silently do its work only once.
    if (this.usedStepNames.has(name)) {
      throw new PermanentError(`the step ${quote(name)} was called twice: give each its own name`)
    }
    this.usedStepNames.add(name)
    let result = this.contents.steps.get(name)
    if (result !== undefined) return parseExact(result)
    try {
      const returned = throwIfError(await work())
      if (isSnooze(returned)) throw new PermanentError(`the step ${quote(name)} returned a wait: only its handler can`)
      result = jsonOf(returned, `the result of the step ${quote(name)}`)
    } catch (error) {
      this.usedStepNames.delete(name)
      throw error
    }
    await this.save({ ...this.contents, steps: new Map(this.contents.steps).set(name, result) }, name)
    return parseExact(result)
  }

  private save(contents: Contents, stepName?: string): Promise<void> {
    const { applyCodec } = this
    const json = applyCodec ? encode(contents) : checked(encode(contents), stepName)
    this.contents = contents
    if (!applyCodec) return this.send(json)
    const saved = this.lastSaved.then(async () => this.send(checked(await applyCodec(json), stepName)))
    this.lastSaved = saved.catch(() => undefined)
    return saved
  }
}

function checked(json: string, stepName: string | undefined): string {
  const cause = whyCheckpointIsRefused(json)
  if (cause === null) return json
  throw new PermanentError(stepName === undefined ? cause : `after the step ${quote(stepName)}, ${cause}`)
}
