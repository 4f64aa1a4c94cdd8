import { Service, type Context } from '../../kernel/index.ts'
import type { Reporter } from '../../sdk/contracts/command-line.ts'
import type { Off } from '../../sdk/contracts/define.ts'

export interface CommandLineConfig {
  /** Holds those that are registered now. */
  reporters: Set<Reporter>
  progress(text: string): void
}

/** The process that `cordon run` started, for the plugin that shows its progress. */
export class CommandLine extends Service {
  private readonly config: CommandLineConfig

  constructor(ctx: Context, config: CommandLineConfig) {
    super(ctx, 'commandLine')
    this.config = config
  }

  report(reporter: Reporter): Off {
    const { reporters } = this.config
    return this.ctx.effect(() => {
      reporters.add(reporter)
      return () => void reporters.delete(reporter)
    }, 'commandLine.report()')
  }

  progress(text: string): void {
    this.config.progress(text)
  }
}
