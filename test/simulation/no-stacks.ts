// Simulated faults throw by the thousand, and mapping their stacks to the source would be most of a test's cost.
const { stackTraceLimit } = Error
beforeEach(() => void (Error.stackTraceLimit = 0))
afterEach(() => void (Error.stackTraceLimit = stackTraceLimit))
