import type { RejectionCode } from '../../model/rejection'

/** Remembers a command id that its job's head cannot. See rules/repeats.ts. */
export interface Receipt {
  /** Null if the command was applied. The fingerprint is that of the whole command. */
  refusal: { code: RejectionCode; fingerprint: number } | null
}

/** No id has a zero byte. */
export function receiptName(jobId: string, commandId: string): string {
  return `${jobId}\0${commandId}`
}

/** The receipts that a step has read or made, by name. */
export class StepReceipts {
  readonly read = new Map<string, Receipt>()
  readonly made = new Map<string, Receipt>()

  get(jobId: string, commandId: string): Receipt | undefined {
    const name = receiptName(jobId, commandId)
    return this.made.get(name) ?? this.read.get(name)
  }

  add(jobId: string, commandId: string, refusal: Receipt['refusal'] = null): void {
    this.made.set(receiptName(jobId, commandId), { refusal })
  }
}
