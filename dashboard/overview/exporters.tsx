import type { ExporterOverview, Overview } from '../../src/admin/api.js';
import { coarseDuration, count, plural } from '../format.js';
import { Badge, EmptyState, Section } from '../parts/layout.js';

function Backlog({ exporter: { backlog, fault } }: { exporter: ExporterOverview }) {
  if (backlog === 0 && fault === null) return <Badge tone="good">up to date</Badge>;
  return <Badge tone={fault === null ? 'neutral' : 'bad'}>{count(backlog)} waiting</Badge>;
}

export function Exporters({ exporters }: Pick<Overview, 'exporters'>) {
  return (
    <Section title="Exporters">
      {exporters.length === 0 && <EmptyState>No exporter is configured.</EmptyState>}
      <ul class="card rows">
        {exporters.map((exporter) => (
          <li key={exporter.id}>
            <span>
              <b>{exporter.id}</b> <small>{count(exporter.delivered)} delivered</small>
            </span>
            <Backlog exporter={exporter} />
            {exporter.backlog > 0 && exporter.oldest_age_ms !== null && (
              <small class="wide">The oldest has waited {coarseDuration(exporter.oldest_age_ms)}.</small>
            )}
            {exporter.fault !== null && <small class="wide bad">{exporter.fault}</small>}
            <span class="wide badges">
              {exporter.dead_letters > 0 && <Badge tone="bad">{plural(exporter.dead_letters, 'dead letter')}</Badge>}
              {exporter.dropped > 0 && <Badge tone="bad">{count(exporter.dropped)} dropped</Badge>}
            </span>
          </li>
        ))}
      </ul>
    </Section>
  );
}
