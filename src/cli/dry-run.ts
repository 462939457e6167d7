import type { Host } from '../component/host.js';
import { scoresReadBy } from '../component/processor.js';
import { dollars } from '../component/settings.js';
import type { Config } from '../config/load.js';
import { printable } from '../exporters/console.js';
import type { PlannedCall } from '../judges/dry-run.js';
import type { Inputs } from '../offline/inputs.js';
import { scoreInputs } from '../offline/score-inputs.js';
import { formatTable } from './table.js';

export function dryRunInputs(inputs: Inputs, config: Config, host: Host, asJson: boolean): Promise<void> {
  if (config.processors.some(({ config: settings }) => scoresReadBy(settings).length > 0))
    host.log.warn({}, "A dry run has no judge's scores, so calls that depend on one are left out of these totals");
  const rehearse = async (report: (call: PlannedCall) => void) => {
    for await (const _ of scoreInputs(inputs, config, host, report));
  };
  return dryRun(config, rehearse, asJson);
}

/** Prints each prompt that a judge would be sent, and what they would cost. As JSON, a line each and then the totals. */
export async function dryRun(
  config: Config,
  rehearse: (report: (call: PlannedCall) => void) => Promise<unknown>,
  asJson: boolean,
): Promise<void> {
  const totals = new Map(
    [...config.judges.keys()].map((name) => [name, { calls: 0, likely: 0, worst: 0, isPriced: true }]),
  );
  const usd = (nanodollars: number | undefined) => (nanodollars === undefined ? null : nanodollars / 1e9);
  const show = (amount: number | null) => (amount === null ? 'unknown' : dollars(Number(amount.toFixed(6))));

  const report = ({ judge, system, prompt, likely, worst }: PlannedCall) => {
    const total = totals.get(judge);
    if (!total) return;
    total.calls++;
    total.likely += likely ?? 0;
    total.worst += worst ?? 0;
    total.isPriced &&= worst !== undefined;
    const lines = [`=== ${judge}, call ${total.calls}`, '--- system', system, '--- user', prompt, '']
      .join('\n')
      .split('\n');
    console.log(
      asJson
        ? JSON.stringify({ judge, system, prompt, likely_usd: usd(likely), worst_usd: usd(worst) })
        : lines.map(printable).join('\n'),
    );
  };
  await rehearse(report);

  const judges = [...totals].map(([name, { calls, likely, worst, isPriced }]) => ({
    name,
    calls,
    likely_usd: usd(isPriced ? likely : undefined),
    worst_usd: usd(isPriced ? worst : undefined),
    cap_usd: config.judges.get(name)?.cap?.limit_usd ?? null,
  }));
  if (asJson) return console.log(JSON.stringify({ judges }));
  const rows = judges.map((each) => [
    each.name,
    String(each.calls),
    show(each.likely_usd),
    show(each.worst_usd),
    each.cap_usd === null ? 'none' : show(each.cap_usd),
  ]);
  console.log(
    [
      ...formatTable([['judge', 'calls', 'projected cost', 'at most', 'cap'], ...rows]),
      '',
      'No judge was called, and nothing was written.',
    ].join('\n'),
  );
}
