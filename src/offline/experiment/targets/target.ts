import type { Host } from '../../../component/host.js';
import { type Fields, structured } from '../../../lib/json.js';
import type { Telemetry } from '../../../model/span.js';
import type { AgentOutcome, RunContext } from '../../../user-code/agent.js';
import type { Protocol } from '../memory-receiver.js';

interface TargetOptions {
  readonly host: Host;
  /** The time limit of one run, in milliseconds. */
  readonly timeout: number;
  /** The URL of the receiver that all runs share. */
  readonly endpoint: string;
  readonly protocol: Protocol;
}

export interface TargetResult extends AgentOutcome {
  /** The telemetry that reached the run's own receiver, whatever its trace id. */
  readonly received?: readonly Telemetry[];
}

/** A way to run an agent. */
export interface Target {
  /** True when the agent exports spans to the shared receiver in batches, some seconds after it has answered. */
  readonly exportsLate: boolean;
  /** Advice for the user when the agent has sent no spans. */
  readonly advice: string;
  /** Reports a failure of the agent as `error` in the result. Throws `SetupError` only if no run could work. */
  call(inputs: Fields, context: RunContext): Promise<TargetResult>;
  close?(): Promise<void>;
}

export type StartTarget = (options: TargetOptions) => Promise<Target>;

/** Returns an environment that makes an OpenTelemetry SDK export to the experiment, and not to production. */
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

/** Parses an agent's answer: a JSON object or list, or else text. Returns null when the answer is empty. */
export function answerIn(text: string): unknown {
  return structured(text.trim()) || null;
}
