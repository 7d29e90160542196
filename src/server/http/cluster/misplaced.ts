import type { CleanSpans, MisplacedPeers } from '../../../shard/driver/misplaced/finder'
import { sleep } from '../../../support/clock'
import type { Backend } from '../backend'
import { askPeer } from '../peers'

// What servers tell each other about misplaced commands. It only saves work and time: without an answer, a server
// reads the partitions itself, and does so twice a second unasked.

/** Commands wait for the answers, so a server that is frozen must not be waited for long. */
const CLEAN_SPANS_TIMEOUT_MS = 100
const REQUEST_GAP_MS = 10

export function misplacedPeers(backendOf: () => Backend): MisplacedPeers {
  const askOthers = async <Answer>(name: string): Promise<Answer[]> => {
    const backend = backendOf()
    const others = backend.ownership.urls.filter((url) => url !== backend.ownership.url)
    const call = { method: 'GET', path: `/internal/${name}`, timeoutMs: CLEAN_SPANS_TIMEOUT_MS }
    const answers = await Promise.allSettled(others.map((url) => askPeer<Answer>(backend, url, call)))
    return answers.flatMap((answer) => (answer.status === 'fulfilled' ? [answer.value] : []))
  }
  let [isWanted, isSending] = [false, false]
  const sendRequests = async (): Promise<void> => {
    for (isSending = true; isWanted; await sleep(REQUEST_GAP_MS)) {
      isWanted = false
      await askOthers('survey')
    }
    isSending = false
  }
  return {
    cleanSpans: () => askOthers<CleanSpans>('clean-spans'),
    requestSurveys() {
      isWanted = true
      if (!isSending) void sendRequests()
    },
  }
}
