/** Events of the services that Cordon shares with DSH, which only DSH sends. A listener is told so. */
export const eventsNeverSent: readonly string[] = `agent/inbox/claimed agent/inbox/discarded agent/inbox/inserted
  commands/change credentials/record-updated llm/adapters-updated session/flush
  system-prompt/change tools/code-dispatch-log`.split(/\s+/)
