import { setImmediate } from 'node:timers/promises'
import { cachedToken } from '../../src/kafka/connection/config/cached-token'

/** Tokens that last 100 seconds, from an issuer that a test can break. */
function issuer() {
  const state = { nowMs: 0, requests: 0, answer: () => ({ value: `token ${state.requests}`, lifetimeMs: 100_000 }) }
  const provider = cachedToken(async () => (state.requests++, state.answer()), undefined, {
    uptimeMs: () => state.nowMs,
  })
  state.loginAt = async (seconds) => {
    state.nowMs = seconds * 1000
    const { value } = await provider()
    await setImmediate()
    return value
  }
  return state
}

test('logins share a token, which is renewed at half its lifetime', async () => {
  const { loginAt } = issuer()
  expect(await Promise.all([loginAt(0), loginAt(0)])).toEqual(['token 1', 'token 1'])
  expect([await loginAt(49), await loginAt(50), await loginAt(51)]).toEqual(['token 1', 'token 1', 'token 2'])
  expect(await loginAt(1000)).toBe('token 3')
})

test('a token is used while its renewal fails, and the failure shows once the token is near its end', async () => {
  const state = issuer()
  const { loginAt, answer } = state
  await loginAt(0)
  state.answer = () => Promise.reject(new Error('the issuer is down'))
  expect([await loginAt(60), await loginAt(60.5), await loginAt(84)]).toEqual(Array(3).fill('token 1'))
  expect(state.requests).toBe(3)
  await expect(loginAt(90)).rejects.toThrow('the issuer is down')
  state.answer = answer
  expect(await loginAt(91)).toBe('token 5')
})

test('no login waits for a renewal that hangs', async () => {
  const state = issuer()
  await state.loginAt(0)
  state.answer = () => new Promise(() => {})
  expect([await state.loginAt(60), await state.loginAt(70), state.requests]).toEqual(['token 1', 'token 1', 2])
})
