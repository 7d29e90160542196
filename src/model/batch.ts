/** What became of one command of a batch. */
export interface BatchResult {
  /** Null if the command was rejected and gave no valid id. */
  job_id: string | null
  /** `accepted` is safe in Kafka but was not applied in time. `unavailable` should be sent again. `valid` is a dry run's. */
  outcome: 'created' | 'changed' | 'unchanged' | 'accepted' | 'rejected' | 'unavailable' | 'valid'
  version?: number
  code?: string
  detail?: string
  field?: string
}
