const { setTimeout: sleep } = require('node:timers/promises')

const ACTIONS = {
  nothing: () => {},
  wait: ({ signal }) => sleep(3000, undefined, { signal }),
  spin() {
    for (;;);
  },
  'forget at once': () => void Promise.reject(new Error('boom')),
  async 'forget meanwhile'({ signal }) {
    void sleep(10).then(() => Promise.reject(new Error('boom')))
    await sleep(60_000, undefined, { signal })
  },
  'forget for later': () => void sleep(300).then(() => Promise.reject(new Error('boom'))),
  async 'throw in a timer'({ signal }) {
    setTimeout(() => JSON.parse('{'), 10)
    await sleep(60_000, undefined, { signal })
  },
  'throw in a timer later': () => void setTimeout(() => JSON.parse('{'), 300),
  fetch: ({ payload }) => fetch(payload.url),
}

module.exports = { work: (job) => ACTIONS[job.payload.action](job) }
