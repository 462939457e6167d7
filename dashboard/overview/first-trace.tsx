import type { Overview } from '../../src/admin/api.js';
import { Badge } from '../parts/layout.js';

const PROTOCOL_NAMES: Readonly<Record<string, string>> = { http: 'http/protobuf', grpc: 'grpc' };

/** Replaces a wildcard address with the host that served this page. */
const reachable = (url: string) => url.replace(/(?<=^|\/\/)(0\.0\.0\.0|\[::\])(?=:)/, location.hostname);

export function FirstTrace({ overview: { receivers, evaluators } }: { overview: Overview }) {
  const endpoints = Object.values(receivers)
    .flatMap((protocols) => Object.entries(protocols))
    .filter(([protocol]) => protocol in PROTOCOL_NAMES);
  return (
    <div class="card notice">
      <h2>Send your first trace</h2>
      {endpoints.map(([protocol, url], index) => (
        <div key={url}>
          <p>{index === 0 ? 'Start an agent that has OpenTelemetry instrumentation with:' : 'Or with:'}</p>
          <pre>
            {`export OTEL_EXPORTER_OTLP_ENDPOINT=${reachable(url)}\n`}
            {`export OTEL_EXPORTER_OTLP_PROTOCOL=${PROTOCOL_NAMES[protocol]}`}
          </pre>
        </div>
      ))}
      <p>
        Its first run appears here a few seconds after it ends. <code>npx evalcol integrate</code> has guides for
        several frameworks, and <code>npx evalcol demo --keep</code> fills a dashboard of its own from a sample agent.
      </p>
      {evaluators.length > 0 && (
        <p class="badges">
          <small>Ready to score:</small>
          {evaluators.map(({ name }) => (
            <Badge key={name}>{name}</Badge>
          ))}
        </p>
      )}
    </div>
  );
}
