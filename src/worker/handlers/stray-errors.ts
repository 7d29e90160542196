import { AsyncLocalStorage } from 'node:async_hooks'

// A promise that a handler forgot to await, or a throw in its timer, ends a Node process. That would cost every job on
// the worker one of its losses, and leave no word in the history of the job that did it.

export type StrayKind = 'unhandled_rejection' | 'uncaught_exception'
/** Returns whether the attempt was still under way, and has been failed for it. */
export type StrayHandler = (error: unknown, kind: StrayKind) => boolean

/** Null until it is asked for, since following promises costs every handler some time. */
let context: AsyncLocalStorage<StrayHandler> | null = null

/** For a process that is only a worker. `onFatal` gets the errors after which the process should not go on. */
export function catchStrayErrors(onFatal: (error: unknown) => void): void {
  const handlers = (context ??= new AsyncLocalStorage<StrayHandler>())
  process.on('unhandledRejection', (error) => {
    const handle = handlers.getStore()
    if (handle) handle(error, 'unhandled_rejection')
    else onFatal(error)
  })
  process.on('uncaughtException', (error) => {
    // One that outlives its attempt may come from something that all jobs share, such as a connection pool.
    if (!handlers.getStore()?.(error, 'uncaught_exception')) onFatal(error)
  })
}

export function currentStrayHandler(): StrayHandler | undefined {
  return context?.getStore()
}

/** Stray errors of all that `work` starts go to `handle`. */
export function withStrayHandler<Result>(handle: StrayHandler, work: () => Result): Result {
  return context ? context.run(handle, work) : work()
}
