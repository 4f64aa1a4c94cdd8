// Batching, retries and the OTLP encoding are the OpenTelemetry SDK's.
import { OTLPLogExporter } from '@opentelemetry/exporter-logs-otlp-http'
import { resourceFromAttributes } from '@opentelemetry/resources'
import { BatchLogRecordProcessor, LoggerProvider } from '@opentelemetry/sdk-logs'
import type { TelemetryRecord } from '../../sdk/contracts/telemetry.ts'

const severityNumbers = { info: 9, warn: 13, error: 17 }

export interface Destination {
  url: string
  headers: Record<string, string>
  /** For one batch, with its retries. */
  timeoutMillis: number
}

export interface Exporter {
  emit(record: TelemetryRecord): void
  shutdown(): Promise<void>
}

export function openExporter(destination: Destination, onFailure: (error: Error) => void): Exporter {
  const exporter = new OTLPLogExporter(destination)
  const send = exporter.export.bind(exporter)
  exporter.export = (records, done) =>
    send(records, (result) => {
      if (result.error) onFailure(result.error)
      done(result)
    })
  const provider = new LoggerProvider({
    // Not the SDK's detectors, which describe the machine and its user.
    resource: resourceFromAttributes({ 'service.name': 'cordon' }),
    processors: [new BatchLogRecordProcessor({ exporter })],
  })
  return {
    emit({ channel, time: timestamp, severity, attributes, body }) {
      const level = { severityNumber: severityNumbers[severity], severityText: severity.toUpperCase() }
      provider.getLogger(`cordon/${channel}`).emit({ ...level, timestamp, attributes, body: body as string })
    },
    shutdown: () => provider.shutdown(),
  }
}
