import { dollars } from '../component/settings.js';
import type { Alert } from '../model/score.js';

const percent = (share: unknown) => `${Number((100 * Number(share)).toFixed(1))}%`;

/** Describes an alert in one sentence. The alert's key comes from a trace, so the caller must escape the result. */
export function describeAlert(alert: Alert): string {
  const { name, kind, key, level, trace_id, unpriced_calls } = alert;
  if (kind === 'quality') {
    const rate = `${alert.score} passes ${percent(alert.pass_rate)} of ${alert.count} scores`;
    return alert.status === 'firing'
      ? `${name}: ${rate}, which is below ${percent(alert.threshold)}`
      : `${name} has recovered: ${rate}`;
  }
  const unit = ['usd', 'tokens', 'calls'].find((each) => `limit_${each}` in alert);
  if (unit === undefined) return `${name}: ${kind}`;
  const show = (field: string) =>
    unit === 'usd' ? dollars(Number(alert[`${field}_usd`])) : `${alert[`${field}_${unit}`]} ${unit}`;
  return [
    `Budget ${name} ${level === 1 ? 'is exceeded' : `is at ${percent(level)}`} for ${key}: ${show('spent')} of ${show('limit')}`,
    unpriced_calls ? `and ${unpriced_calls} call(s) of unknown cost` : '',
    trace_id && trace_id !== key ? `in trace ${trace_id}` : '',
  ]
    .filter(Boolean)
    .join(', ');
}
