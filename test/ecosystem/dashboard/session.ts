import { Deployment } from '../../support/deployment'
import { launchBrowser, openPage } from './browser'

// A test file calls `useDashboard`. Each of its tests then has a deployment, and a page once it has called `visit`.

export let browser, deployment, page

export function useDashboard(newDeployment = () => new Deployment()) {
  beforeAll(async () => void (browser = await launchBrowser()))
  afterAll(() => browser.close())
  beforeEach(() => void (deployment = newDeployment()))
  afterEach(async () => {
    await page.close()
    await deployment.close()
    expect(page.faults).toEqual([])
  })
}

/** As `useDashboard`, but the file's tests share one deployment, which `setUp` fills. */
export function useSharedDashboard(setUp) {
  beforeAll(async () => {
    deployment = new Deployment()
    ;[browser] = await Promise.all([launchBrowser(), setUp()])
  })
  afterAll(() => Promise.all([browser.close(), deployment.close()]))
  afterEach(async () => {
    await page.close()
    expect(page.faults).toEqual([])
  })
}

export async function open(url, options) {
  page = await openPage(browser, url, options)
}

export const visit = ({ url }, place = '') => open(`${url}/#/${place}`)
/** Goes to another place of the dashboard that is open. */
export const goTo = (place) => page.goto(new URL(`#/${place}`, page.url()).href)

/** The next such request reaches the server, and its answer is lost. */
export const loseAnswer = (pattern) =>
  page.route(pattern, (route) => route.fetch().then(() => route.abort()), { times: 1 })

export const button = (name, within = page) => within.getByRole('button', { name, exact: true })
export const link = (name, within = page) => within.getByRole('link', { name, exact: true })
export const row = (text) => page.getByRole('row').filter({ hasText: text })
export const dialog = () => page.getByRole('dialog')
export const heading = () => page.locator('.heading')
export const shows = (text, within = page) => within.getByText(text).first().waitFor()
export const hasStatus = (status) => shows(status, heading().locator('.badge'))
export const fact = (name, within = page) => within.locator(`dt:text-is("${name}") + dd`).first()

export async function fill(fields, within = dialog()) {
  for (const [name, value] of Object.entries(fields)) {
    const field = within.locator(`[name="${name}"]`)
    await ((await field.evaluate(({ tagName }) => tagName === 'SELECT'))
      ? field.selectOption(value)
      : field.fill(value))
  }
}

export async function submit(label) {
  await button(label, dialog()).click()
  await dialog().waitFor({ state: 'detached' })
}

/** Opens a button's dialog, fills in fields by their names, and submits it. */
export async function confirm(label, submitLabel, fields = {}, within = page) {
  await button(label, within).click()
  await fill(fields)
  await submit(submitLabel)
}
