import { Logger } from '../../support/logger'
import { printToStderr } from '../output'

/** For a person at a terminal. Of the ordinary messages it shows only the slow steps of starting. */
export const DEV_LOGGER: Logger = {
  info: (details, message) => ('isStep' in details ? printToStderr(message) : undefined),
  warn: (details, message) => printToStderr(`warning: ${message} ${JSON.stringify(details)}`),
  error: (details, message) => printToStderr(`error: ${message} ${JSON.stringify(details)}`),
}
