import { Logger, messageOf } from './logger'

/** Calls a function of the user's that must not disturb its caller. It is not awaited, and its error is only logged. */
export function callHook(name: string, logger: Logger, call: () => unknown): void {
  new Promise((resolve) => resolve(call())).catch((error: unknown) =>
    logger.error({}, `${name} has thrown: ${messageOf(error)}`),
  )
}
