import { expect, test } from 'vitest'
import { sleep } from './sleep.ts'

test('an abort ends the wait, whether it comes before or during it', async () => {
  const controller = new AbortController()
  const during = sleep(1e9, controller.signal)
  controller.abort()
  await expect(Promise.all([during, sleep(1e9, controller.signal)])).resolves.toHaveLength(2)
})
