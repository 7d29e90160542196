import timers from 'node:timers'

// Taken once, when this module loads. A test's fake timers replace the members of `node:timers` as well as the globals.
export const { clearTimeout, setImmediate, setTimeout } = timers
