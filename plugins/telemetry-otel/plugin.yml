cell: worker
permissions: [conversation:read]
secrets: ['OTEL_*']
aliases: ['@deepseek-ai/dsh-session-telemetry-otel']
