// A runner is started with the wire on its standard input and output. A stranger's code may write to descriptor 1, as
// loggers do, or let a child process inherit it, and that would break the wire.

/**
 * With `--hide-wire`, the wire moves to descriptors that no child inherits. Node cannot copy a descriptor, so the
 * process becomes a shell, which can, and then itself again. This prevents accidents: a plugin can still find the wire.
 */
export function wireDescriptors(): { input: number; output: number } {
  const { argv, execArgv, execPath } = process
  if (argv.includes('--hide-wire')) {
    const args = argv.slice(1).map((arg) => (arg === '--hide-wire' ? '--wire-is-hidden' : arg))
    const script = 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null'
    process.execve!('/bin/sh', ['sh', '-c', script, 'sh', execPath, ...execArgv, ...args], process.env)
  }
  return argv.includes('--wire-is-hidden') ? { input: 3, output: 4 } : { input: 0, output: 1 }
}
