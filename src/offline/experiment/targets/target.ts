import type { Host } from '../../../component/host.js';
import { type Fields, structured } from '../../../lib/json.js';
import type { Telemetry } from '../../../model/span.js';
import type { Outcome, RunContext } from '../../../user-code/agent.js';
import type { Protocol } from '../inbox.js';

export interface Terms {
  readonly host: Host;
  /** Milliseconds for one run. */
  readonly timeout: number;
  /** The URL of the receiver that all runs share. */
  readonly endpoint: string;
  readonly protocol: Protocol;
}

export interface Attempt extends Outcome {
  /** What reached a receiver of the run's own, whatever its trace id. */
  readonly received?: readonly Telemetry[];
}

/** A way to run an agent. */
export interface Target {
  /** Whether its spans come to the shared receiver in batches, some seconds after its answer. */
  readonly exportsLate: boolean;
  /** What to check when it has sent no spans. */
  readonly advice: string;
  /** A failure of the agent is an `error` in the result. It throws `SetupError` only if no run could work. */
  call(inputs: Fields, context: RunContext): Promise<Attempt>;
  close?(): Promise<void>;
}

export type StartTarget = (terms: Terms) => Promise<Target>;

/** Points an OpenTelemetry SDK at the experiment, in place of wherever this environment sends production's spans. */
export function exportingTo(endpoint: string, protocol: Protocol): NodeJS.ProcessEnv {
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith('OTEL_EXPORTER_OTLP_'));
  return {
    ...Object.fromEntries(inherited),
    OTEL_EXPORTER_OTLP_ENDPOINT: endpoint,
    OTEL_EXPORTER_OTLP_PROTOCOL: protocol === 'grpc' ? 'grpc' : 'http/protobuf',
    OTEL_TRACES_EXPORTER: 'otlp',
    OTEL_METRICS_EXPORTER: 'none',
    OTEL_TRACES_SAMPLER: 'always_on',
    OTEL_BSP_SCHEDULE_DELAY: '20',
    OTEL_BLRP_SCHEDULE_DELAY: '20',
  };
}

/** What was printed or replied: a JSON object or list, or else text. */
export function answerIn(text: string): unknown {
  return structured(text.trim()) || null;
}
