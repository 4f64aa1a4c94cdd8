import { Service, type Context } from '../../kernel/index.ts'
import type { Invocation } from '../../sdk/contracts/command-line.ts'
import { exitCodes } from '../errors.ts'

export interface CommandLineConfig {
  /** Resolves once every plugin has started. */
  invocation: Promise<Invocation>
  print(text: string): void
  progress(text: string): void
  exit(code: number, message?: string): void
}

/** The process that `cordon run` started, for the plugin that does its task. */
export class CommandLine extends Service {
  private readonly config: CommandLineConfig
  private readonly task = { isTaken: false }

  constructor(ctx: Context, config: CommandLineConfig) {
    super(ctx, 'commandLine')
    this.config = config
  }

  async invocation(): Promise<Invocation> {
    const invocation = await this.config.invocation
    if (this.task.isTaken) {
      // A runner that has restarted must not do the task a second time.
      const message = 'The plugin that was running the task has restarted. Go on with: cordon run --continue'
      this.config.exit(exitCodes.failed, message)
      throw new Error(message)
    }
    this.task.isTaken = true
    return invocation
  }

  print(text: string): void {
    this.config.print(text)
  }

  progress(text: string): void {
    this.config.progress(text)
  }

  exit(code: number, message?: string): void {
    this.config.exit(Math.min(code, 255), message)
  }
}
