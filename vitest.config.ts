import { defineConfig } from 'vitest/config'

export default defineConfig({
  test: {
    exclude: ['node_modules', 'dist', '.build', '.tools'],
    // End-to-end tests start real processes and containers; the limit is there to end a hang, not to time them.
    testTimeout: 120_000,
    hookTimeout: 120_000,
  },
})
