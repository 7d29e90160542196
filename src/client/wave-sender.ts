import { homeNameOf } from '../model/job-id'
import { wavesOf } from '../model/waves'
import type { CheckedCommand } from './check-command'

type Commands = readonly CheckedCommand[]

/** Sends a call's commands in waves. No later call overtakes a command of the same job or key that is held back. */
export class WaveSender {
  /** By job or key: resolves once the latest call that holds back such a command has ended. */
  private readonly held = new Map<string, Promise<unknown>>()

  async send(commands: Commands, sendWave: (wave: Commands) => Promise<void>): Promise<void> {
    const { held } = this
    const waves = wavesOf(commands, ({ record }) => record.key)
    const earlier = new Set(held.size === 0 ? [] : keysOf(commands).flatMap((key) => held.get(key) ?? []))
    if (waves.length === 1 && earlier.size === 0) return sendWave(waves[0]!)

    const sending = (async (): Promise<void> => {
      if (earlier.size > 0) await Promise.all(earlier)
      for (const wave of waves) await sendWave(wave)
    })()
    const ended = sending.catch(() => undefined)
    const keys = keysOf(waves.slice(earlier.size > 0 ? 0 : 1).flat())
    for (const key of keys) held.set(key, ended)
    await ended
    for (const key of keys) if (held.get(key) === ended) held.delete(key)
    return sending
  }
}

function keysOf(commands: Commands): string[] {
  return commands.map(({ record }) => homeNameOf(record.key))
}
