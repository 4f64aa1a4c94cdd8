#!/usr/bin/env node
// Kept to syntax that any Node can read, so that an old one gets this message and not a stack trace.
if (parseInt(process.versions.node, 10) < 24) {
  console.error(
    'cordon: Node 24 or later is needed, and this is ' + process.version + '. Get it from https://nodejs.org.',
  )
  process.exit(2)
}

import('../dist/host/cli.js').catch(function (error) {
  if (error.code !== 'ERR_MODULE_NOT_FOUND') throw error
  console.error(
    'cordon: This copy has not been built. In a checkout, run "npm run build". From a Git URL, install again with --ignore-scripts=false.',
  )
  process.exit(2)
})
