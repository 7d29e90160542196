import type { Client, Worker, WorkerHandlers } from '../../../dist'
import type { TestScheduler } from '../../../dist/testing'

/** Generic types as a program with no `Jobs` type sees them. The compiler cannot list their members until it has one. */
export interface Instances {
  Client: Client
  Worker: Worker
  TestScheduler: TestScheduler
  handler: WorkerHandlers[string]
}
