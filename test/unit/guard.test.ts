import os from 'node:os'
import { AccessGuard } from '../../src/support/access/access-guard'
import { urlOf } from '../../src/support/access/listening'

test.each([{ host: '0.0.0.0' }, { host: 'a.example.com' }, { host: '::', advertise: 'http://b.example.com:1' }])(
  'a server with no token and %j answers to the URL that it gives out, and not to a page on another port',
  (options) => {
    jest.spyOn(os, 'hostname').mockReturnValue('ip-10-0-0-1.ec2.internal')
    const guard = new AccessGuard({ ...options, auth: false })
    const { host, hostname } = new URL(urlOf(options, 7420))
    expect(guard.deny({ host }, 'write')).toBeNull()
    expect(guard.deny({ host, origin: `http://${hostname}:3000` }, 'write')).toMatchObject({ code: 'forbidden_origin' })
  },
)
