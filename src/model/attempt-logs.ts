import { LIMITS } from './limits'

const CUT_MARK = '…'

/** An attempt keeps the end of its log, which says most about how it ended. A mark shows that the start is gone. */
export function endOfLogs(logs: string): string {
  return logs.length <= LIMITS.logsLength ? logs : CUT_MARK + logs.slice(CUT_MARK.length - LIMITS.logsLength)
}

export function appendLogs(logs: string | undefined, lines: string): string {
  return endOfLogs(logs === undefined ? lines : `${logs}\n${lines}`)
}
