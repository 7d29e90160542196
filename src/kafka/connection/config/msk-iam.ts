import type { BearerToken } from '../options'
import { cachedToken } from './cached-token'

const SIGNER_PACKAGE = 'aws-msk-iam-sasl-signer-js'
/** As in `b-1.orders.abc123.c2.kafka.eu-west-1.amazonaws.com`. */
const REGION_IN_HOST = /\.kafka(?:-serverless)?\.([a-z\d-]+)\.amazonaws\.com/

type Signer = typeof import('aws-msk-iam-sasl-signer-js')

/** Tokens for Amazon MSK's IAM login, signed with AWS's usual credentials. `jaas` has the options of Java's module. */
export function mskTokenProvider(brokers: string, jaas: Partial<Record<string, string>>): () => Promise<BearerToken> {
  const region = REGION_IN_HOST.exec(brokers)?.[1] ?? process.env.AWS_REGION ?? process.env.AWS_DEFAULT_REGION
  if (!region) throw new Error('the IAM login needs a region, which bootstrap.servers does not show: set AWS_REGION')
  const signer = loadSigner()
  const { awsRoleArn, awsRoleSessionName, awsProfileName } = jaas
  const sign = (): ReturnType<Signer['generateAuthToken']> => {
    if (awsRoleArn) return signer.generateAuthTokenFromRole({ region, awsRoleArn, awsRoleSessionName })
    if (awsProfileName) return signer.generateAuthTokenFromProfile({ region, awsProfileName })
    return signer.generateAuthToken({ region })
  }
  return cachedToken(async () => {
    const { token, expiryTime } = await sign()
    return { value: token, lifetimeMs: expiryTime - Date.now() }
  })
}

/** The signer brings in 25 MB of the AWS SDK, so it is not installed by default. */
function loadSigner(): Signer {
  try {
    // Inside a `try`, a bundler includes the package if it is installed, and does not fail if it is not.
    return require('aws-msk-iam-sasl-signer-js') as Signer
  } catch (error) {
    throw new Error(`the IAM login needs a package: run "npm install ${SIGNER_PACKAGE}"`, { cause: error })
  }
}
