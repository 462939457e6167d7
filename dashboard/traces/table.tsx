import { useState } from 'preact/hooks';
import type { TraceSummary } from '../../src/admin/api.js';
import { clock, duration, plural, traceCost } from '../format.js';
import { Badge } from '../parts/layout.js';
import { traceLink, tracesLink } from '../route.js';

function Verdicts({ trace: { error, failing, passed, skipped, errors, pending } }: { trace: TraceSummary }) {
  return (
    <span class="badges">
      {error && <Badge tone="bad">run failed</Badge>}
      {failing.map((name) => (
        <Badge key={name} tone="bad">
          ✕ {name}
        </Badge>
      ))}
      {passed > 0 && <Badge tone={failing.length > 0 ? 'neutral' : 'good'}>{passed} passed</Badge>}
      {errors > 0 && <Badge tone="unsure">{plural(errors, 'error')}</Badge>}
      {skipped > 0 && <Badge tone="unsure">{skipped} skipped</Badge>}
      {pending > 0 && <Badge>{pending} pending</Badge>}
      {failing.length + passed + errors + skipped + pending === 0 && <Badge>no verdicts</Badge>}
    </span>
  );
}

function TraceRow({ trace }: { trace: TraceSummary }) {
  const { trace_id, input, name, service, session_id } = trace;
  return (
    <tr>
      <th scope="row">
        <a class="question" href={traceLink(trace_id)}>
          {input || name || trace_id}
        </a>
        <small>
          <code>{trace_id.slice(0, 8)}</code>
          {service && <a href={tracesLink({ service })}>{service}</a>}
          {session_id && <a href={tracesLink({ session: session_id })}>{session_id}</a>}
        </small>
      </th>
      <td class="verdicts">
        <Verdicts trace={trace} />
      </td>
      <td class="number">{duration(trace.latency_ms)}</td>
      <td class="number">{traceCost(trace.cost_usd, trace.flags)}</td>
      <td class="number quiet">{clock(trace.finished_at)}</td>
    </tr>
  );
}

export function TraceTable({ traces }: { traces: readonly TraceSummary[] }) {
  // The list is frozen under the mouse, so that a row does not move just before it is clicked.
  const [held, setHeld] = useState<readonly TraceSummary[] | null>(null);
  return (
    <div
      class="card traces"
      onPointerMove={({ pointerType }) => pointerType === 'mouse' && setHeld(held ?? traces)}
      onPointerLeave={() => setHeld(null)}
    >
      <table>
        <thead>
          <tr>
            <th>Trace {held && <small>(paused under the pointer)</small>}</th>
            <th>Scores</th>
            <th class="number">Latency</th>
            <th class="number">Cost</th>
            <th class="number">Finished</th>
          </tr>
        </thead>
        <tbody>
          {(held ?? traces).map((trace) => (
            <TraceRow key={trace.trace_id} trace={trace} />
          ))}
        </tbody>
      </table>
    </div>
  );
}
