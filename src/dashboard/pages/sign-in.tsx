import type { JSX } from 'preact'
import { Field, Form } from '../parts/forms'
import { Heading } from '../parts/layout'
import { Failure, get, right, setToken, signInReason } from '../state/api'
import type { Query } from '../state/location'

async function signIn({ token = '' }: Query): Promise<void> {
  if (!/^[!-~]+$/.test(token.trim())) {
    throw new Failure('invalid_field', 'A token is printable ASCII, with no spaces.', 'token')
  }
  setToken(token.trim())
  try {
    right.set((await get<{ right: 'read' | 'write' }>('access')).right)
  } catch (failure) {
    setToken(null)
    throw failure
  }
}

export function SignIn(): JSX.Element {
  return (
    <div class="narrow">
      <Heading title="Sign in" />
      <section class="card" aria-label="Your token">
        <Form submit="Sign in" onSubmit={signIn}>
          <p>{signInReason.use()}</p>
          <Field
            hasFocus
            name="token"
            label="Token"
            kind="password"
            hint="The server's --token, or its --read-token. It is kept until this tab is closed."
            isRequired
          />
        </Form>
      </section>
    </div>
  )
}
