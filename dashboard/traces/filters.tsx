import { useEffect, useState } from 'preact/hooks';
import { navigate, type TraceQuery, tracesLink } from '../route.js';

interface ChoiceProps {
  readonly label: string;
  readonly value: string | undefined;
  /** The labels of special values such as `*`, by value. */
  readonly special: Readonly<Record<string, string>>;
  readonly names: readonly string[];
  readonly onChoose: (value: string) => void;
}

function Choice({ label, value = '', special, names, onChoose }: ChoiceProps) {
  const labels = new Map(Object.entries(special));
  // A shared link may name something that has not been seen lately.
  const values = new Set([...labels.keys(), ...names, value]);
  return (
    <select aria-label={label} value={value} onChange={(event) => onChoose(event.currentTarget.value)}>
      {[...values].map((each) => (
        <option key={each} value={each}>
          {labels.get(each) ?? each}
        </option>
      ))}
    </select>
  );
}

export const isFiltered = ({ failing, service, session }: TraceQuery) => Boolean(failing || service || session);

interface FiltersProps {
  readonly query: TraceQuery;
  readonly evaluators: readonly string[];
  readonly services: readonly string[];
}

export function Filters({ query, evaluators, services }: FiltersProps) {
  // The text is local state until it is submitted, because otherwise each poll would undo the typing.
  const [session, setSession] = useState(query.session ?? '');
  useEffect(() => setSession(query.session ?? ''), [query.session]);
  const change = (changed: TraceQuery) => navigate(tracesLink({ ...query, ...changed, cursor: '' }));
  return (
    <div class="controls">
      {isFiltered(query) && <a href={tracesLink()}>Clear filters</a>}
      <Choice
        label="Failing evaluator"
        value={query.failing}
        special={{ '': 'Passing or failing', '*': 'Failing any evaluator' }}
        names={evaluators}
        onChoose={(failing) => change({ failing })}
      />
      <Choice
        label="Service"
        value={query.service}
        special={{ '': 'Any service' }}
        names={services}
        onChoose={(service) => change({ service })}
      />
      <input
        aria-label="Session"
        placeholder="Session id"
        spellcheck={false}
        value={session}
        onInput={(event) => setSession(event.currentTarget.value)}
        onChange={(event) => change({ session: event.currentTarget.value.trim() })}
      />
    </div>
  );
}
