import { execFileSync } from 'node:child_process'
import { renameSync, rmSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { expect, onTestFinished, test, vi } from 'vitest'
import { temporaryFolder } from './fixtures/folder.ts'
import { watchFiles } from './watch.ts'

function watching(files) {
  vi.useFakeTimers()
  const batches = []
  const watcher = watchFiles(files, (changed) => batches.push(changed))
  onTestFinished(() => {
    watcher.close()
    vi.useRealTimers()
  })
  const changes = () => {
    vi.advanceTimersByTime(1000)
    return batches.splice(0)
  }
  return { watcher, changes }
}

test('sees a file being created in a new folder, replaced by a rename again and again, and removed', () => {
  const { root, write } = temporaryFolder()
  const file = join(root, 'later/patch.yml')
  const { changes } = watching([file])
  expect(changes()).toEqual([])
  write('later/patch.yml', 'a')
  expect(changes()).toEqual([[file]])
  for (const text of ['b', 'c']) {
    renameSync(write('later/patch.yml~', text), file)
    expect(changes()).toEqual([[file]])
  }
  rmSync(file)
  expect(changes()).toEqual([[file]])
})

test('a burst of writes is one call', () => {
  const { write } = temporaryFolder()
  const files = [write('a', ''), write('b', '')]
  const { changes } = watching(files)
  for (const [index, name] of ['a', 'b', 'a'].entries()) {
    write(name, 'x'.repeat(index + 1))
    vi.advanceTimersByTime(200)
  }
  expect(changes()).toEqual([files])
})

test('a new set of files loses no change to those that stay, and closing ends it', () => {
  const { write } = temporaryFolder()
  const [kept, dropped] = [write('kept', ''), write('dropped', '')]
  const { watcher, changes } = watching([kept, dropped])
  write('kept', '1')
  write('dropped', '1')
  watcher.update([kept])
  expect(changes()).toEqual([[kept]])
  watcher.close()
  write('kept', '22')
  expect(changes()).toEqual([])
})

test('the process can exit while it watches', () => {
  const script = `import { watchFiles } from './watch.ts'; watchFiles(['absent'], () => {}); console.log('watching')`
  const options = { cwd: import.meta.dirname, timeout: 60_000, encoding: 'utf8' }
  expect(execFileSync(process.execPath, ['--input-type=module', '-e', script], options)).toBe('watching\n')
})

test('a file that was saved after it was read, but before it was watched, counts as changed', () => {
  const { write } = temporaryFolder()
  const [saved, untouched] = [write('saved', ''), write('untouched', '')]
  const { watcher, changes } = watching([])
  watcher.update([saved], statSync(saved).ctimeMs - 1000)
  watcher.update([saved, untouched], statSync(untouched).ctimeMs + 1000)
  expect(changes()).toEqual([[saved]])
  expect(changes()).toEqual([])
})
