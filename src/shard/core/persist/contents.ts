import type { Content } from '../../../model/definition'
import type { ContentRef, Terms } from '../job/job'
import type { DueRow, RowPosition } from '../queue/rows'
import { StepTable } from './step-table'

type Source = RowPosition | { parkedId: string }

const NO_OVERRIDES = {}

export function storedContent(source: Source): ContentRef {
  return { source, overrides: NO_OVERRIDES }
}

/** The payloads that one step needs. Most are asked for only once the rules have decided, and only for rows that move. */
export class Contents {
  /** By sequence number. */
  readonly rows = new StepTable<number, DueRow, RowPosition>()
  /** By job id: the content of jobs that have no row to keep it in. */
  readonly parked = new StepTable<string, Content>()
  private readonly uses: (() => void)[] = []

  want(ref: ContentRef): void {
    const source = ref.source as Source | null
    if (source && 'parkedId' in source) this.parked.want(source.parkedId, source.parkedId)
    else if (source) this.rows.want(source.sequence, source)
  }

  /** `use` is called in `useAll`, in the order of these calls. */
  whenRead(ref: ContentRef, use: (content: Content) => void): void {
    this.want(ref)
    this.uses.push(() => use(this.read(ref)))
  }

  useAll(): void {
    for (const use of this.uses.splice(0)) use()
  }

  read(ref: ContentRef): Content {
    const source = ref.source as Source | null
    if (!source) return ref.overrides as Content
    const stored =
      'parkedId' in source ? this.parked.stored.get(source.parkedId) : this.rows.get(source.sequence)?.content
    // This is a bug in one rule and no sign of damage, so it sets one job aside and does not rebuild the store.
    if (!stored) throw new Error('a rule has used a payload that the step has not read')
    return ref.overrides === NO_OVERRIDES ? stored : { ...stored, ...ref.overrides }
  }

  /** A row with nothing that dispatch would have to check. Call it once the content has been read. */
  rowOf(jobId: string, scheduledTime: number, attempt: number, terms: Terms): DueRow {
    const source = terms.content.source as RowPosition | null
    const stored = source && this.rows.get(source.sequence)
    const { maxAttempts, timeoutMs, expiresAt, target = stored!.target, outcomes = stored!.outcomes } = terms
    return {
      jobId,
      scheduledTime,
      attempt,
      maxAttempts,
      timeoutMs,
      recurs: false,
      isOnlyRun: false,
      dueAt: null,
      expiresAt,
      calendar: null,
      parent: null,
      alertChore: null,
      checkpoint: null,
      callback: null,
      outcomes,
      target,
      content: this.read(terms.content),
    }
  }
}
