import type { Host } from '../component/host.js';
import { scoresReadBy } from '../component/processor.js';
import { dollars } from '../component/settings.js';
import type { Config } from '../config/load.js';
import { printable } from '../exporters/console.js';
import type { PlannedCall } from '../judges/dry-run.js';
import { stringifyJson } from '../lib/exact-json.js';
import type { Inputs } from '../offline/inputs.js';
import { scoreInputs } from '../offline/score-inputs.js';
import { formatTable } from './table.js';

export function dryRunInputs(inputs: Inputs, config: Config, host: Host, asJson: boolean): Promise<void> {
  if (config.processors.some(({ config: settings }) => scoresReadBy(settings).length > 0))
    host.log.warn({}, "A dry run has no judge's scores, so calls that depend on one are left out of these totals");
  const plan = async (onPlannedCall: (call: PlannedCall) => void) => {
    for await (const _ of scoreInputs(inputs, config, host, onPlannedCall));
  };
  return dryRun(config, plan, asJson);
}

/** Prints each prompt that a judge would get, then the projected cost. JSON has a line per call, then the totals. */
export async function dryRun(
  config: Config,
  plan: (onPlannedCall: (call: PlannedCall) => void) => Promise<unknown>,
  asJson: boolean,
): Promise<void> {
  const totals = new Map(
    [...config.judges.keys()].map((name) => [name, { calls: 0, likely: 0, worst: 0, isPriced: true }]),
  );
  const usd = (nanodollars: number | undefined) => (nanodollars === undefined ? null : nanodollars / 1e9);
  const show = (amount: number | null) => (amount === null ? 'unknown' : dollars(Number(amount.toFixed(6))));

  await plan(({ judge, system, prompt, likely, worst }) => {
    const total = totals.get(judge);
    if (!total) return;
    total.calls++;
    total.likely += likely ?? 0;
    total.worst += worst ?? 0;
    total.isPriced &&= worst !== undefined;
    const text = [`=== ${judge}, call ${total.calls}`, '--- system', system, '--- user', prompt, ''].join('\n');
    if (asJson) console.log(stringifyJson({ judge, system, prompt, likely_usd: usd(likely), worst_usd: usd(worst) }));
    else console.log(text.split('\n').map(printable).join('\n'));
  });

  const judges = [...totals].map(([name, { calls, likely, worst, isPriced }]) => ({
    name,
    calls,
    likely_usd: usd(isPriced ? likely : undefined),
    worst_usd: usd(isPriced ? worst : undefined),
    cap_usd: config.judges.get(name)?.cap?.limit_usd ?? null,
  }));
  if (asJson) return console.log(stringifyJson({ judges }));
  const rows = judges.map((each) => [
    each.name,
    String(each.calls),
    show(each.likely_usd),
    show(each.worst_usd),
    each.cap_usd === null ? 'none' : show(each.cap_usd),
  ]);
  const table = formatTable([['judge', 'calls', 'projected cost', 'at most', 'cap'], ...rows]);
  console.log([...table, '', 'No judge was called, and nothing was written.'].join('\n'));
}
