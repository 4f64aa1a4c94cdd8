import { openSync } from 'node:fs'
import { expect, test } from 'vitest'
import { LogWriter } from './writer.ts'

test.runIf(process.platform === 'linux')(
  'after a full disk, every append and flush fails with the remedy',
  async () => {
    const writer = new LogWriter('events.jsonl', openSync('/dev/full', 'a'))
    writer.add('{}\n')
    const message = 'events.jsonl cannot be written (ENOSPC). Free some disk space.'
    await expect(writer.flush()).rejects.toThrow(message)
    expect(() => writer.add('{}\n')).toThrow(message)
    await expect(writer.flush()).rejects.toThrow(message)
    await expect(writer.close()).rejects.toThrow(message)
  },
)
