import { execFileSync } from 'node:child_process'
import { mkdtempSync, readFileSync } from 'node:fs'
import { join } from 'node:path'

/** A self-signed certificate and its key, in PEM. `altNames` is in OpenSSL's form, such as `IP:127.0.0.1`. */
export function makeCertificate(commonName, altNames) {
  const cwd = mkdtempSync(join(process.env.TEST_DIRECTORY, 'certificate-'))
  const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert'.split(' ')
  const subject = ['-subj', `/CN=${commonName}`, '-addext', `subjectAltName=${altNames}`]
  execFileSync('openssl', [...request, ...subject], { cwd, stdio: 'pipe' })
  return { cert: readFileSync(join(cwd, 'cert'), 'utf8'), key: readFileSync(join(cwd, 'key'), 'utf8') }
}
