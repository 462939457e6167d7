import { LOADS, SATURATED } from '../loads.js';
import { median, percentile, report, whole } from '../report.js';
import { Sender } from '../sender.js';
import { withTarget } from '../service.js';
import { costOf } from '../usage.js';
import { workload } from '../workload.js';

const SECONDS = 15;
const ACKNOWLEDGED = { unit: 'ms', must: 50, aim: 20 };
const WRITTEN = { unit: 'ms', must: 500, aim: 100 };

export async function latency(options) {
  for (const load of [LOADS.protobuf, LOADS.small])
    await withTarget(options, {}, (target) => measure(target, load, options));
}

async function measure(target, { label, format, batch, inFlight, traces: usual }, options) {
  const { quietMs, traces = usual } = options;
  const spans = workload(format);
  const sender = new Sender(target, spans, batch);
  // Traces begin to close one quiet period in, and only from then on is the load one that could last.
  const { result: full, peak } = await costOf([target], async () => {
    for (const start = performance.now(); performance.now() - start < quietMs; )
      await sender.saturate(Math.ceil(traces / 8), inFlight);
    const perSecond = await sender.saturate(traces, inFlight);
    await target.settled(sender.sent);
    return perSecond;
  });
  report(options, `${label}: memory, saturated for long`, peak, SATURATED);
  const [half, earlier] = [full / 2, sender.sent];

  const requests = await sender.pace(Math.ceil((half * SECONDS) / spans.spansPerTrace), half);
  const writtenAt = await target.check(sender.sent);
  const show = (what, waits, bar, items) => {
    const detail = `median ${whole(median(waits))} ms, of ${whole(waits.length)} ${items} at ${whole(half)} spans a second`;
    report(options, `${label}: ${what} p99`, percentile(waits, 0.99), bar, detail);
  };
  show(
    'acknowledgement',
    requests.map(({ wait }) => wait),
    ACKNOWLEDGED,
    'requests',
  );
  if (!writtenAt) return;
  const delays = [];
  for (const { sentAt, through } of requests)
    while (earlier + delays.length < through) delays.push(writtenAt[earlier + delays.length] - sentAt - quietMs);
  show('score written', delays, WRITTEN, 'traces');
}
