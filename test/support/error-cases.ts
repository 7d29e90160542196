// Errors as real libraries word them. A model wrote them, and labelled each with its cause.
import { Random } from './random'

const FIRST = 'Ada Bruno Chiara Dmitri Elif Farid Greta Hiro Ingrid José Kwame Leila Marek Noor Olga'.split(' ')
const LAST = "Abbott Bauer Costa Dubois Eriksen Fischer García Haddad Ito O'Neill Kowalski Smith-Lee".split(' ')
const SUFFIX = ['Ltd', 'GmbH', '& Sons', 'Trading Company', 'Labs']

/** What differs between the failures of one cause. */
export function valuesFrom(random) {
  const letters = (length, alphabet) => Array.from({ length }, () => random.pick(alphabet)).join('')
  const number = (min = 1, max = 999_999) => random.between(min, max)
  const word = () => [1, 2, 3].map(() => letters(1, 'bdfgklmprstvz') + letters(1, 'aeiou')).join('')
  const hex = (length) => letters(length, '0123456789abcdef')
  return {
    number,
    word,
    hex,
    pick: (...items) => random.pick(items),
    first: () => random.pick(FIRST),
    person: () => `${random.pick(FIRST)} ${random.chance(0.1) ? 'van ' : ''}${random.pick(LAST)}`,
    company: () => `${word().replace(/^./, (letter) => letter.toUpperCase())} ${random.pick(SUFFIX)}`,
    id: (prefix) => `${prefix}_${letters(14, 'ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz0123456789')}`,
    uuid: () => [8, 4, 4, 4, 12].map(hex).join('-'),
    email: () => `${word()}@${word()}.example`,
    ip: () => `10.0.${number(0, 9)}.${number(1, 250)}`,
    time: () => new Date(1_800_000_000_000 + number() * 1000).toISOString(),
  }
}

export const python = (v, last) =>
  `Traceback (most recent call last):\n  File "/app/tasks.py", line ${v.number(1, 300)}, in ${v.pick('run', 'main')}\n    charge(order)\n    ~~~~~~^^^^^^^\n  File "/app/pay.py", line 12, in charge\n    return gateway.post(order)\n${last}`
export const java = (v, cause) =>
  `java.lang.RuntimeException: job ${v.number()} failed\n\tat com.shop.Job.run(Job.java:${v.number(1, 99)})\nCaused by: ${cause}\n\tat com.shop.Db.query(Db.java:7)\n\t... ${v.number(1, 40)} more`

/** By type of job, one function for each cause. The grouping was tuned on these. */
export const TUNED = {
  orders: [(v) => `order ${v.number(400, 599)} is unpaid`, (v) => `order ${v.number(400, 599)} has no address`],
  statuses: [429, 500, 502, 503, 504].map((status) => (v) => `order ${v.number(400, 599)} got HTTP ${status}`),
  bareStatuses: [429, 503].map((status) => (v) => `upstream answered ${status} for ${v.id('req')}`),
  names: [
    (v) => `customer ${v.person()} has no card`,
    (v) => `customer ${v.person()} is suspended`,
    (v) => `Timesheet of ${v.person().toLowerCase()} awaits approval`,
    (v) => `no such tenant ${v.word()}`,
    (v) => `${v.company()} has exceeded its quota`,
    (v) => `cannot transfer from ${v.person()} to ${v.person()}`,
    (v) => `user not found: ${v.person()}`,
    (v) => `no user "${v.person()}"`,
  ],
  verbs: ['read', 'write', 'delete'].map((verb) => (v) => `cannot ${verb} profile of ${v.word()}`),
  overlapping: [(v) => `${v.word()} not found`, () => 'config not found'],
  json: [
    ['card_declined', 'Your card was declined.'],
    ['expired_card', 'Your card has expired.'],
    ['rate_limit', 'Too many requests hit the API too quickly.'],
  ].map(
    ([code, message]) =>
      (v) =>
        `402 ${JSON.stringify({ error: { code, message, charge: v.id('ch'), holder: v.person() } })}`,
  ),
  jsonMessages: ['mailbox is over quota', 'recipient has opted out', 'template was archived'].map(
    (message) => (v) => JSON.stringify({ request: v.uuid(), message }, null, 2),
  ),
  python: [
    (v) => python(v, "KeyError: 'currency'"),
    (v) => python(v, 'ZeroDivisionError: division by zero'),
    (v) => python(v, `ValueError: invalid literal for int() with base 10: '${v.word()}'`),
    (v) => python(v, `shop.errors.Unpaid: ${v.person()} owes ${v.number()}.50 EUR`),
  ],
  java: [
    (v) => java(v, 'java.net.SocketTimeoutException: Read timed out'),
    (v) => java(v, `java.sql.SQLTransientConnectionException: pool-1 - request timed out after ${v.number()}ms.`),
    (v) => java(v, `java.lang.IllegalArgumentException: No enum constant Plan.${v.word()}`),
  ],
  go: [
    (v) => `sync account ${v.word()}: query ledger: context deadline exceeded`,
    (v) => `sync account ${v.word()}: query ledger: dial tcp ${v.ip()}:5432: connect: connection refused`,
    (v) => `sync account ${v.word()}: query ledger: sql: no rows in result set`,
    (v) => `sync account ${v.word()}: query ledger: EOF`,
  ],
  node: [
    (v) => `connect ECONNREFUSED ${v.ip()}:6379`,
    (v) => `connect ETIMEDOUT ${v.ip()}:6379`,
    (v) => `getaddrinfo ENOTFOUND ${v.word()}.example.com`,
    (v) => `ENOENT: no such file or directory, open '/data/${v.word()}/${v.number()}.pdf'`,
    (v) => `Cannot read properties of undefined (reading 'id')\n    at pay (/app/pay.js:${v.number(1, 99)}:3)`,
    () => 'socket hang up',
  ],
  sql: [
    (v) =>
      `duplicate key value violates unique constraint "users_email_key"\nDETAIL: Key (email)=(${v.email()}) exists.`,
    (v) => `deadlock detected\nDETAIL: Process ${v.number()} waits for ShareLock on transaction ${v.number()}.`,
    () => 'SQLSTATE 40001',
    () => 'SQLSTATE 23505',
    (v) => `Error 1062 (23000): Duplicate entry '${v.word()}' for key 'PRIMARY'`,
  ],
  smtp: [
    (v) => `550 5.1.1 <${v.email()}>: Recipient address rejected`,
    (v) => `550 5.7.1 <${v.email()}>: Recipient address rejected`,
    (v) => `421 4.7.0 Try again later, closing connection. ${v.hex(12)}9`,
  ],
  declines: ['insufficient funds', 'card stolen', 'do not honor', 'limit reached', 'fraud suspected', 'timeout'].map(
    (reason) => (v) => `payment ${v.id('pi')} failed: ${reason}`,
  ),
}

/** These were written to judge the grouping, and set no threshold. They showed two faults, which were then fixed. */
export const CHECKED = {
  axios: [400, 401, 404, 429, 503].map((status) => () => `Request failed with status code ${status}`),
  requests: [
    (v) =>
      python(
        v,
        `requests.exceptions.HTTPError: 404 Client Error: Not Found for url: https://crm.example/u/${v.word()}`,
      ),
    (v) =>
      python(
        v,
        `requests.exceptions.HTTPError: 502 Server Error: Bad Gateway for url: https://crm.example/u/${v.word()}`,
      ),
    (v) =>
      python(
        v,
        `requests.exceptions.ReadTimeout: HTTPSConnectionPool(host='${v.word()}.example', port=443): Read timed out.`,
      ),
  ],
  django: [
    () => 'DoesNotExist: Invoice matching query does not exist.',
    () => 'DoesNotExist: Customer matching query does not exist.',
    (v) => `ValidationError: ['“${v.word()}” is not a valid UUID.']`,
    (v) => `AttributeError: 'NoneType' object has no attribute 'total' in batch ${v.number()}`,
  ],
  grpc: [
    (v) => `rpc error: code = NotFound desc = project ${v.word()} was deleted at ${v.time()}`,
    (v) => `rpc error: code = PermissionDenied desc = ${v.email()} may not read ${v.word()}`,
    () => 'rpc error: code = DeadlineExceeded desc = context deadline exceeded',
    () => 'rpc error: code = Unavailable desc = transport is closing',
  ],
  panics: [
    (v) =>
      `panic: runtime error: index out of range [${v.number(1, 9)}] with length 0\n\ngoroutine ${v.number()} [running]:\nmain.run()`,
    (v) => `panic: assignment to entry in nil map\n\ngoroutine ${v.number()} [running]:\nmain.${v.word()}()`,
  ],
  storage: ['NoSuchKey', 'AccessDenied', 'SlowDown'].map(
    (code) => (v) =>
      `<Error><Code>${code}</Code><Key>exports/${v.word()}.csv</Key><RequestId>${v.hex(16)}</RequestId></Error>`,
  ),
  spring: [
    (v) =>
      java(v, `org.hibernate.StaleObjectStateException: Row was updated by another transaction: [Order#${v.number()}]`),
    (v) => java(v, `java.lang.NullPointerException: Cannot invoke "String.length()" because "name" is null`),
    (v) => java(v, `com.shop.CreditException: ${v.company()} is over its limit by ${v.number()} USD`),
  ],
  graphql: [
    (v) => JSON.stringify({ errors: [{ message: `Could not resolve to a User named ${v.word()}`, path: ['user'] }] }),
    () => JSON.stringify({ errors: [{ message: 'Throttled', path: ['user'] }] }),
    (v) => JSON.stringify({ errors: [{ message: `Shop ${v.company()} is frozen`, path: ['user'] }] }),
  ],
  postgres: [
    (v) => `relation "tenant_${v.word()}.invoices" does not exist`,
    (v) => `invalid input syntax for type uuid: "${v.word()}"`,
    () => 'canceling statement due to statement timeout',
    () => 'canceling statement due to user request',
  ],
  mail: [
    (v) => `Can't send mail - all recipients were rejected: 552 5.2.2 Mailbox of ${v.person()} is full`,
    (v) =>
      `Can't send mail - all recipients were rejected: 450 4.2.0 <${v.email()}> greylisted for ${v.number(1, 900)} seconds`,
    () => 'Invalid login: 535 Authentication failed',
  ],
  shipping: [
    (v) =>
      `Could not geocode ${v.number(1, 600)} ${v.pick(...LAST)} ${v.pick('Street', 'Road', 'Lane')}, ${v.first()}ville`,
    (v) => `Parcel for ${v.first()} weighs ${v.number(31, 600)} kg`,
    (v) => `Hello ${v.person()}, your label could not be printed`,
  ],
  commands: [
    (v) => `the command exited with 1: convert: no decode delegate for this image format /tmp/${v.word()}.heic`,
    () => 'the command exited with 137',
    (v) => `the command exited with 128: fatal: repository 'https://git.example/${v.word()}/${v.word()}' not found`,
  ],
}

/** These were written last, and nothing was changed to suit them. */
export const HELD_OUT = {
  redis: [
    (v) => `ReplyError: MOVED ${v.number(1, 16_000)} ${v.ip()}:6379`,
    () => "ReplyError: OOM command not allowed when used memory > 'maxmemory'.",
    () => "ReplyError: READONLY You can't write against a read only replica.",
  ],
  mongo: [
    (v) => `E11000 duplicate key error collection: shop.users index: name_1 dup key: { name: "${v.person()}" }`,
    (v) => `Cast to ObjectId failed for value "${v.word()}" (type string) at path "_id" for model "Order"`,
  ],
  aws: [
    (v) => `An error occurred (AccessDenied) when calling the PutObject operation: user/${v.word()} may not write`,
    () => 'An error occurred (ThrottlingException) when calling the PutObject operation: Rate exceeded',
    (v) => `An error occurred (NoSuchBucket) when calling the PutObject operation: ${v.word()}-exports is gone`,
  ],
  logfmt: ['lease lost', 'bad signature', 'stale read'].map(
    (text) => (v) => `level=error tenant=${v.word()} took=${v.number()}ms msg="${text}"`,
  ),
  problems: ['Out of stock', 'Price has changed', 'Cart was emptied'].map(
    (title) => (v) => `HTTP 409: ${JSON.stringify({ title, status: 409, instance: `/carts/${v.word()}` })}`,
  ),
  chained: [
    (v) =>
      `${python(v, 'TimeoutError')}\n\nDuring handling of the above exception, another exception occurred:\n\n${python(v, `SyncError: ${v.company()}`)}`,
    (v) =>
      `${python(v, 'BrokenPipeError')}\n\nDuring handling of the above exception, another exception occurred:\n\n${python(v, `SyncError: ${v.company()}`)}`,
  ],
  kubernetes: [
    (v) => `deploy ${v.word()}: pods "${v.word()}-${v.hex(5)}" is forbidden: exceeded quota`,
    (v) => `deploy ${v.word()}: Get "https://${v.ip()}/api": x509: certificate has expired`,
    (v) => `deploy ${v.word()}: namespaces "${v.word()}" not found`,
  ],
  jdbc: [
    (v) => java(v, `java.sql.SQLException: ORA-00060: deadlock detected while waiting for resource`),
    (v) =>
      java(
        v,
        `java.sql.SQLException: ORA-12899: value too large for column (actual: ${v.number(51, 600)}, maximum: 50)`,
      ),
  ],
  payroll: [
    (v) => `${v.person()} has no bank account`,
    (v) => `${v.person()} left ${v.company()} on ${v.time()}`,
    (v) => `Rechnung ${v.number(400, 599)} für ${v.company()} wurde storniert`,
  ],
}

/** `countOf` says how many runs fail for each cause. */
export function failuresOf(cases, seed, countOf) {
  const random = new Random(seed)
  const values = valuesFrom(random)
  return Object.entries(cases).flatMap(([type, causes]) =>
    causes.flatMap((errorOf, cause) =>
      Array.from({ length: countOf(random) }, (_, index) => ({
        type,
        cause,
        runKey: `${type}-${cause}-${index}`,
        error: errorOf(values),
        failedAt: random.between(1, 1_000_000),
      })),
    ),
  )
}
