import type { Explanation } from '../../src/admin/api.js';
import { plural } from '../format.js';
import { Disclosure, TraceText } from '../parts/expandable.js';
import { Section } from '../parts/layout.js';

interface Origin {
  readonly field: string;
  readonly span_id: string;
  readonly span_name: string;
  readonly attributes: readonly string[];
  readonly note?: string | undefined;
}

function Origins({ origins }: { origins: readonly Origin[] }) {
  return (
    <dl>
      {origins.map(({ field, span_id, span_name, attributes, note }) => (
        <div key={`${field} ${span_id} ${attributes} ${note}`}>
          <dt>{field}</dt>
          <dd>
            {attributes.length > 0 && <code>{attributes.join(', ')}</code>} on <span title={span_id}>{span_name}</span>
            {note && ` (${note})`}
          </dd>
        </div>
      ))}
    </dl>
  );
}

/** Shows which span and attribute gave each field, and how to read the attributes that evalcol does not know. */
export function Provenance({ trace: { sources, unread, suggested_config } }: { trace: Explanation }) {
  if (sources.length + unread.length === 0) return null;
  return (
    <Section title="Sources">
      <div class="card notes">
        {suggested_config !== null && (
          <>
            <p class="sentence">These attributes seem to hold fields that the row lacks.</p>
            <Origins origins={unread.map(({ key, ...rest }) => ({ ...rest, attributes: [key] }))} />
            <p class="sentence">To read them, check these lines and add them to the config.</p>
            <TraceText text={suggested_config} isCode />
          </>
        )}
        {sources.length > 0 && (
          <Disclosure summary={`Where each field came from (${plural(sources.length, 'source')})`}>
            <Origins origins={sources} />
          </Disclosure>
        )}
      </div>
    </Section>
  );
}
