import { checkCommand, withJobId } from '../../client/check-command'
import { type NewCommand } from '../../client/job-input'
import { refuseExcessFollowUps } from '../../model/follow-ups'

/** The follow-ups that one attempt has added. */
export class FollowUpList {
  private readonly texts: string[] = []
  private bytes = 1

  /** Returns the id of the command's job. Throws a Rejection if the command is invalid, or one too many. */
  add(command: NewCommand): string {
    const { record } = checkCommand(command)
    const text = withJobId(record)
    const bytes = this.bytes + Buffer.byteLength(text) + 1
    refuseExcessFollowUps(this.texts.length + 1, bytes)
    this.texts.push(text)
    this.bytes = bytes
    return record.key
  }

  toString(): string {
    return `[${this.texts.join()}]`
  }
}
