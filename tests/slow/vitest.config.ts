// Checks that need a package installed or an image built first. The scripts/check-*.sh that do so run them.
export default { test: { include: ['tests/slow/*.check.ts'], testTimeout: 300_000 } }
