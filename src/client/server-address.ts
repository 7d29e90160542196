import { inField, invalidField } from '../model/rejection'
import { checkToken, isHttpUrl } from '../support/http-call'

/** Checks the options `url` and `token`. No message quotes them, since both can hold a secret. */
export function readServerAddress(
  url: string | readonly string[],
  token: string | undefined,
): { urls: string[]; token: string | undefined } {
  const urls = [url].flat().flatMap((text) =>
    String(text)
      .split(',')
      .map((part) => part.trim()),
  )
  if (urls.length === 0 || !urls.every(isHttpUrl)) {
    throw invalidField('url', 'must be a URL such as http://10.0.0.5:7420')
  }
  if (token !== undefined) inField('token', () => checkToken(token))
  return { urls, token }
}
