/**
 * Every limit that Cordon puts on a cell, a runner or a sandbox. Each is well above real use: it is there to stop a
 * fault or an attack. A policy changes these by name, and none of the `fixedLimits` below.
 */
export const defaultLimits = {
  /** The time that a cell may compute, or make calls that block, without once going idle. */
  cellBusyMs: 8_000,
  cellMemoryMb: 512,
  /** Resident memory of a runner, with all of its cells. */
  runnerMemoryMb: 2_048,

  /** A plugin's top-level code and its `apply`. */
  loadDeadlineMs: 30_000,
  /** A call that should answer at once: a guard, a listener, a renderer, prompt text. */
  callDeadlineMs: 30_000,
  /** A call that does the work itself: a tool, a command, a provider's method. */
  longCallDeadlineMs: 3_600_000,
  disposeDeadlineMs: 5_000,

  frameBytes: 32 * 1024 * 1024,
  frameDepth: 128,
  messagesPerSecond: 50_000,
  /** Live handles and registrations of one cell. */
  handles: 50_000,
  /** Calls from one cell that have no answer yet. */
  pendingCalls: 10_000,
  /** The size of the messages behind one cell's open calls and registrations, which the supervisor has to keep. */
  heldBytes: 256 * 1024 * 1024,
  /** What a runner has been sent and has not read. */
  unreadBytes: 512 * 1024 * 1024,
  /** An isolate's timers, which live outside its memory. */
  timers: 10_000,
  /** Tools that one third party may register. */
  tools: 1_000,
  logLineBytes: 16 * 1024,
  logBytesPerMinute: 1024 * 1024,

  /** The wait before the first restart. It doubles each time, up to `restartBackoffMaxMs`. */
  restartBackoffMs: 100,
  restartBackoffMaxMs: 10_000,
  /** A plugin that dies this many times within `quarantineWindowMs` is not started again. */
  quarantineCrashes: 3,
  quarantineWindowMs: 300_000,

  /** CPU time of one `run_code` program. */
  programCpuMs: 60_000,
  /** The time that a program may take while none of its tool calls is open. */
  programIdleMs: 600_000,
  programCalls: 10_000,

  /** Bodies of one brokered `fetch`. */
  fetchRequestBytes: 32 * 1024 * 1024,
  fetchResponseBytes: 256 * 1024 * 1024,

  sandboxMemoryMb: 8_192,
  /** A backend lowers this to the number of CPUs that its machine has. */
  sandboxCpus: 8,
  sandboxProcesses: 4_096,
}

/** The bounds of what a cell may ask of each of the supervisor's services. */
export const fixedLimits = {
  servicesUsed: 1_000,
  servicesProvided: 1_000,
  /** A cell's fibers that other plugins' services tell apart. */
  serviceCallers: 10_000,
  openSessions: 1_000,
  /** Questions that wait for the user. Third parties may take half. */
  waitingApprovals: 100,
  panels: 8,
  /** One plugin's background jobs in one session, and the kinds that a session numbers apart. */
  jobs: { running: 32, remembered: 100, kinds: 1_000 },
  /** The wait for one provider's skills. It is well within `loadDeadlineMs`, since a session's start includes it. */
  skillListMs: 10_000,
  promptPartCharacters: 1024 * 1024,
  /** One third party's own requests. */
  modelUsePerHour: { requests: 200, tokens: 2_000_000 },

  /** A tool's description and schemas together. */
  toolSchemaCharacters: 256 * 1024,
  /** The nesting of `defineTool`'s notation. */
  toolSchemaDepth: 64,
  /** What a tool gives for its card in the web app. */
  toolViewCharacters: 64 * 1024,
  toolResultCharacters: 100_000,
  /** How long a tool has to wind up after it was cancelled or ran out of time. */
  toolGraceMs: 5_000,
  parallelToolCalls: 8,

  errorMessageCharacters: 64 * 1024,
  /** How far a stream's producer may run ahead of its reader. */
  stream: { batchCharacters: 256 * 1024, batchesAhead: 4 },
  /** What an isolate may hand to, or ask of, the functions that its runner lends it. */
  native: { dataLength: 32 * 2 ** 20, urlLength: 2 * 2 ** 20, randomBytes: 65_536, nameLength: 64 },

  shell: { defaultTimeoutMs: 120_000, maxTimeoutMs: 600_000, outputBytes: 30_000 },
  /** The file that keeps one stream of a command's long output. */
  savedOutputBytes: 16 * 1024 * 1024,
  /** For each program that reads, rewrites or removes that file. */
  savedOutputDeadlineMs: 30_000,
  /** One file of instructions, and the skills or commands in one place. */
  userFiles: { bytes: 256 * 1024, files: 200 },

  /** Keys that one plugin has stored for itself, and that are kept out of requests and logs. */
  redactedPluginKeys: 64,
  /** Distinct failed paths and started programs that one worker reports, and the length of each report. */
  attemptsReported: 200,
  attemptCharacters: 2_000,

  settingsBytes: 256 * 1024,
  storage: { recordBytes: 2 ** 20, recordDepth: 64, unitBytes: 8 * 2 ** 20, pluginBytes: 64 * 2 ** 20, units: 64 },
  /** Writes to one file of settings or storage. */
  waitingWrites: 256,
  /** What one plugin adds to one session's log. */
  sessionEvents: { eventBytes: 256 * 1024, pluginBytes: 32 * 1024 * 1024 },

  connectDeadlineMs: 30_000,
  fetchRedirects: 20,
  webPageBytes: 2 * 1024 * 1024,
  /** An MCP server's `loadDeadlineMs`. */
  mcpLoadDeadlineMs: 120_000,

  /** Running at once in one session. */
  generatedPlugins: 32,
  generatedSourceCharacters: 1024 * 1024,
  generatedOutputCharacters: 45_000,
  /** The messages that the tool calls of one `run_code` program add. */
  programContextCharacters: 12 * 1024 * 1024,
} as const

export type LimitName = keyof typeof defaultLimits
export type Limits = Readonly<Record<LimitName, number>>
