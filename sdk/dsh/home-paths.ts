// In a plugin's sandbox both the home folder and DSH_HOME are its private ones.
import { realpath } from 'node:fs/promises'
import { homedir } from 'node:os'
import { basename, dirname, join, resolve } from 'node:path'

export const DSH_HOME_ENV = 'DSH_HOME'
export const DSH_HOME_DIR_NAME = '.dsh'
export const DEFAULT_DSH_HOME_DISPLAY = '~/.dsh'

export function expandHomePath(path: string): string {
  return /^~(\/|$)/.test(path) ? join(homedir(), path.slice(1)) : path
}

export function defaultDshHome(): string {
  return expandHomePath(DEFAULT_DSH_HOME_DISPLAY)
}

export function resolveDshHome(configured?: string, env: NodeJS.ProcessEnv = process.env): string {
  return resolve(expandHomePath(configured ?? (env[DSH_HOME_ENV]?.trim() || DEFAULT_DSH_HOME_DISPLAY)))
}

export function dshHomePath(...segments: string[]): string {
  return join(resolveDshHome(), ...segments)
}

export function dshHomeDisplay(home: string): string {
  return home === defaultDshHome() ? DEFAULT_DSH_HOME_DISPLAY : `$${DSH_HOME_ENV}`
}

/** The path with its links resolved, as far as it exists. */
export function canonicalizeWatchPath(given: string): Promise<string> {
  const path = resolve(given)
  return realpath(path).catch(async () => join(await canonicalizeWatchPath(dirname(path)), basename(path)))
}
