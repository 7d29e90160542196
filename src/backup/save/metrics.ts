import { Gauge, type Registry } from 'prom-client'
import { SECOND_MS } from '../../model/time/duration'
import type { FollowedBackup } from './follow'

export function describeBackup(registry: Registry, backup: FollowedBackup): void {
  const startedAt = Date.now()
  const gauge = (name: string, help: string, read: () => number): void =>
    void new Gauge({
      name: `duewheel_backup_${name}`,
      help,
      registers: [registry],
      collect() {
        this.set(read())
      },
    })
  const secondsSince = (time: number): number => (Date.now() - time) / SECOND_MS
  gauge('lag_seconds', 'How much would be lost if Kafka were lost now.', () =>
    secondsSince(backup.savedUpTo ?? startedAt),
  )
  gauge('span_seconds', 'The age of the earliest moment that can be restored.', () =>
    backup.earliestAt === null ? 0 : secondsSince(backup.earliestAt),
  )
  gauge('size_bytes', "The size of the backup's files.", () => backup.bytes)
}
