import axeCore from 'axe-core'
import { chromium } from 'playwright-core'
import { installed } from '../install'

const QUIET = ['--disable-background-networking', '--disable-component-update', '--disable-sync', '--disable-quic']

export function launchBrowser() {
  return chromium.launch({ executablePath: installed.chromium(), args: QUIET })
}

/** `page.faults` gets every script error, breach of the content policy, and request to anywhere else. */
export async function openPage(browser, url, options) {
  const page = await browser.newPage({ timezoneId: 'Asia/Tokyo', ...options })
  const faults = (page.faults = [])
  page.setDefaultTimeout(60_000)
  page.on('pageerror', ({ message }) => faults.push(message))
  page.on(
    'console',
    (line) => line.type() === 'error' && !line.text().startsWith('Failed to load resource') && faults.push(line.text()),
  )
  page.on('request', (request) => request.url().startsWith(new URL(url).origin) || faults.push(request.url()))
  await page.goto(url)
  return page
}

/** What axe finds wrong for keyboards, screen readers and weak eyes. */
export async function accessibilityFaults(page) {
  await page.evaluate(axeCore.source)
  const { violations } = await page.evaluate('axe.run({ preload: false })')
  return violations.map(({ id, nodes }) => `${id}: ${nodes[0].html}`)
}
