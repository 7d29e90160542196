import type { JSX } from 'preact'
import { Field, Form } from '../parts/forms'
import { Heading } from '../parts/layout'
import { Failure, get } from '../state/api'
import type { Query } from '../state/location'
import { setToken, type SignedOut, signedOut } from '../state/session'

async function signIn({ token = '' }: Query): Promise<void> {
  if (!/^[!-~]+$/.test(token.trim())) {
    throw new Failure('invalid_field', 'A token is printable ASCII, with no spaces.', 'token')
  }
  setToken(token.trim())
  try {
    await get('access')
    signedOut.set(null)
  } catch (failure) {
    setToken(null)
    throw failure
  }
}

export function SignIn({ reason, isProxied }: SignedOut): JSX.Element {
  return (
    <div class="narrow">
      <Heading title="Sign in" />
      {isProxied && (
        <p class="notice warn spaced">
          {reason} <button onClick={() => location.reload()}>Sign in again</button>
        </p>
      )}
      <section class="card" aria-label="Your token">
        <Form submit="Sign in" onSubmit={signIn}>
          {!isProxied && <p>{reason}</p>}
          <Field
            hasFocus={!isProxied}
            name="token"
            label="Token"
            kind="password"
            hint="One from the servers' access file, or their --token or --read-token. It is kept until this tab is closed."
            isRequired
          />
        </Form>
      </section>
    </div>
  )
}
