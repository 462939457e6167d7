import type { BudgetOverview, JudgeOverview, Overview } from '../../src/admin/api.js';
import { coarseDuration, count, dollars, plural, sum, words } from '../format.js';
import { ShowMoreList } from '../parts/expandable.js';
import { Badge, Bar, EmptyState, Section } from '../parts/layout.js';
import { traceLink } from '../route.js';

/** A bar turns amber once this fraction of its limit is spent. */
const NEARLY_SPENT = 0.8;
const TRACE_ID = /^[\da-f]{32}$/;

export function Spend({ spend }: Pick<Overview, 'spend'>) {
  const total = sum(spend.map((each) => each.cost_usd));
  return (
    <Section title="Spend by model">
      {spend.length === 0 && <EmptyState>No model calls in this window.</EmptyState>}
      <ul class="card rows">
        {spend.map(({ model, calls, unpriced_calls, cost_usd }) => (
          <li key={model}>
            <span>
              <b>{model}</b> <small>{plural(calls, 'call')}</small>{' '}
              {unpriced_calls > 0 && <Badge tone="unsure">{count(unpriced_calls)} unpriced</Badge>}
            </span>
            <span>{dollars(cost_usd, unpriced_calls > 0)}</span>
            {cost_usd !== null && <Bar share={cost_usd / total} tone="accent" />}
          </li>
        ))}
      </ul>
    </Section>
  );
}

function SpendBar({ label, spent, limit, isOver }: { label: string; spent: number; limit: number; isOver: boolean }) {
  const tone = isOver ? 'bad' : spent >= limit * NEARLY_SPENT ? 'unsure' : 'good';
  return (
    <div class="allowance">
      <small title={label}>{TRACE_ID.test(label) ? <a href={traceLink(label)}>{label}</a> : label}</small>
      <Bar share={spent / limit} tone={tone} />
      {isOver ? <b class="bad">{dollars(spent)}, over</b> : <span>{dollars(spent)}</span>}
    </div>
  );
}

function Budget({ name, limit_usd, window, keys }: BudgetOverview) {
  return (
    <li>
      <span>
        <b>{name}</b> <small>budget{keys.length === 0 && ', not charged lately'}</small>
      </span>
      <small>
        limit {dollars(limit_usd)}
        {window !== null && ` per ${window}`}
      </small>
      <ShowMoreList items={keys} step={3}>
        {({ key, spent_usd, is_over }) => (
          <SpendBar key={key} label={key} spent={spent_usd} limit={limit_usd} isOver={is_over} />
        )}
      </ShowMoreList>
    </li>
  );
}

function Judge({ judge: { name, model, calls, spent_usd, cap }, now }: { judge: JudgeOverview; now: number }) {
  const outcomes = Object.entries(calls).map(([outcome, times]) => `${count(times)} ${words(outcome)}`);
  return (
    <li>
      <span>
        <b>{name}</b> <small>judge, {model}</small>
      </span>
      <small>{cap ? `cap ${dollars(cap.limit_usd)}` : 'no cap'}</small>
      {cap && (
        <SpendBar
          label={cap.resets_at === null ? 'never resets' : `resets in ${coarseDuration(cap.resets_at - now)}`}
          spent={cap.spent_usd}
          limit={cap.limit_usd}
          isOver={cap.spent_usd > cap.limit_usd}
        />
      )}
      <small class="wide">
        {outcomes.length > 0 ? `Calls: ${outcomes.join(', ')} · cost ${dollars(spent_usd)}` : 'No calls in this window'}
      </small>
    </li>
  );
}

export function Limits({ overview: { budgets, judges, now } }: { overview: Overview }) {
  return (
    <Section title="Budgets and judge caps">
      {budgets.length + judges.length === 0 && <EmptyState>No budget or judge is configured.</EmptyState>}
      <ul class="card rows">
        {budgets.map((budget) => (
          <Budget {...budget} key={`budget ${budget.name}`} />
        ))}
        {judges.map((judge) => (
          <Judge key={`judge ${judge.name}`} judge={judge} now={now} />
        ))}
      </ul>
    </Section>
  );
}
