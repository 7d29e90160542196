import { checkCommand, documentOf, withJobId } from '../../client/check-command'
import type { Codec } from '../../client/codec'
import { CommandEncoder } from '../../client/command-encoder'
import { type NewCommand } from '../../client/job-input'
import { refuseExcessFollowUps } from '../../model/follow-ups'

/** The follow-ups that one attempt has added. */
export class FollowUpList {
  private readonly texts: string[] = []
  private bytes = 1
  /** With a codec, which can be async, they wait here until the handler has returned. */
  private readonly unencoded: object[] = []

  constructor(private readonly codec?: Codec) {}

  /** Returns the id of the command's job. Throws a Rejection if the command is invalid, or one too many. */
  add(command: NewCommand): string {
    if (!this.codec) return this.addEncoded(command)
    const isMessage = (command as { target?: unknown }).target != null
    const withoutPayload = { ...command, payload: undefined, rawPayload: undefined }
    const jobId = checkCommand(isMessage ? command : withoutPayload).record.key
    refuseExcessFollowUps(this.unencoded.length + 1, 0)
    // As text, since the handler may go on to change the payload.
    const rawPayload = documentOf(command).document.payload
    this.unencoded.push(isMessage ? { ...command, jobId } : { ...withoutPayload, jobId, rawPayload })
    return jobId
  }

  async encode(): Promise<void> {
    const encoder = new CommandEncoder(this.codec!)
    for (const command of this.unencoded) this.addEncoded(await encoder.encode(command, false))
  }

  toString(): string {
    return `[${this.texts.join()}]`
  }

  private addEncoded(command: object): string {
    const { record } = checkCommand(command)
    const text = withJobId(record)
    const bytes = this.bytes + Buffer.byteLength(text) + 1
    refuseExcessFollowUps(this.texts.length + 1, bytes)
    this.texts.push(text)
    this.bytes = bytes
    return record.key
  }
}
