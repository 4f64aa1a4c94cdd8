// Runs `cordon web` in a scratch project, and opens it in the machine's Chromium.
import { once } from 'node:events'
import { createInterface } from 'node:readline'
import { PassThrough } from 'node:stream'
import { chromium, type Browser, type BrowserContextOptions, type Page } from 'playwright-core'
import { afterAll, expect, onTestFinished, vi } from 'vitest'
import { WebSocket } from 'ws'
import type { Project, RunOptions } from './cli.ts'

/** It is there to end a hang, not to time anything. */
const patienceMs = 60_000

// One test is a whole visit, with a browser beside the server and its sandboxes.
vi.setConfig({ testTimeout: 600_000 })

export const eventually = <T>(read: () => T) => expect.poll(read, { timeout: patienceMs })

export async function serve(project: Project, { args = [], env }: RunOptions = {}) {
  const { child, outcome } = project.start(['web', '--port', '0', ...args], { env })
  const output = new PassThrough()
  child.stdout!.on('data', (chunk) => output.write(chunk))
  const failed = outcome.then(({ stderr }) => Promise.reject(new Error(`cordon web ended: ${stderr}`)))
  const [url] = await Promise.race([once(createInterface(output), 'line'), failed])
  const stop = () => (child.kill('SIGINT'), outcome)
  onTestFinished(async () => void (await stop()))
  const { origin, port, searchParams } = new URL(url)
  return { url: url as string, origin, port: Number(port), token: searchParams.get('token')!, stop, child }
}
export type Server = Awaited<ReturnType<typeof serve>>

let browser: Promise<Browser> | undefined
afterAll(async () => (await browser)?.close())

/** A tab in a fresh browser profile. A script error in it fails the test. */
export async function visit(url: string, options: BrowserContextOptions = {}): Promise<Page> {
  browser ??= chromium.launch({ executablePath: process.env.CORDON_TEST_CHROMIUM ?? '/usr/bin/chromium' })
  const context = await (await browser).newContext(options)
  const errors: Error[] = []
  context.setDefaultTimeout(patienceMs)
  context.on('weberror', (error) => errors.push(error.error()))
  onTestFinished(async ({ task }) => {
    if (task.result?.state === 'fail')
      console.error('The page showed:', (await context.pages()[0]?.innerText('body'))?.slice(-3000))
    await context.close()
    expect(errors).toEqual([])
  })
  const page = await context.newPage()
  await page.goto(url)
  return page
}

export const button = (page: Page, name: string) => page.getByRole('button', { name, exact: true })
export const link = (page: Page, name: string | RegExp) => page.getByRole('link', { name, exact: true })
export const shows = (page: Page, text: string | RegExp) =>
  page.getByRole('main').getByText(text).filter({ visible: true }).first().waitFor()
export const conversation = (page: Page) => page.getByRole('log')

export async function say(page: Page, text: string, key = 'Enter'): Promise<void> {
  await page.getByLabel('Message').fill(text)
  await page.getByRole('button', { name: /^(Send|Queue)$/, disabled: false }).waitFor()
  await page.getByLabel('Message').press(key)
}

/** Waits until this many turns have ended and the agent is idle. */
export async function turns(page: Page, count: number): Promise<void> {
  await button(page, 'Fork from here')
    .nth(count - 1)
    .waitFor()
  await button(page, 'Stop').waitFor({ state: 'detached' })
}

/** The socket that a tab uses, without a browser. */
export async function connect({ origin, token }: Server) {
  const socket = new WebSocket(`${origin}/socket`, ['cordon', token])
  onTestFinished(() => socket.terminate())
  await once(socket, 'open')
  const calls = new Map()
  socket.on('message', (data) => {
    const message = JSON.parse(String(data))
    const { resolve, reject, onItem } = calls.get(message.id)
    if ('item' in message) onItem(message.item)
    else if ('error' in message) reject(new Error(message.error))
    else resolve(message.result)
  })
  const call = (method: string, request: object = {}, onItem?: (item: never) => void) =>
    new Promise<never>((resolve, reject) => {
      calls.set(calls.size + 1, { resolve, reject, onItem })
      socket.send(JSON.stringify({ id: calls.size, method, request }))
    })
  return { socket, call }
}
