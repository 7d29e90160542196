// A backup may write no topic. So it tells the servers of its latest moment in the metadata of a group's offset.
import type { Admin } from '../kafka/admin'
import type { Names } from '../protocol/names'

export interface BackupNote {
  at: number
  isFollowed: boolean
}

export function writeBackupNote(admin: Admin, names: Names, { at, isFollowed }: BackupNote): Promise<void> {
  const offset = { topic: names.config, partition: 0, offset: 0 }
  return admin.makeOffsetsLast(names.backupGroup, [offset], `${isFollowed ? 'followed' : 'single'} ${at}`)
}

/** Null if no backup has been taken. Kafka drops the note when the config topic is deleted. */
export async function readBackupNote(admin: Admin, names: Names): Promise<BackupNote | null> {
  const [offset] = await admin.groupOffsets(names.backupGroup, names.config, 1)
  const [, kind, at] = /^(followed|single) (\d{1,15})$/.exec(offset?.metadata ?? '') ?? []
  return at === undefined ? null : { at: Number(at), isFollowed: kind === 'followed' }
}
