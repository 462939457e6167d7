import { setTimeout as sleep } from 'node:timers/promises';
import { LOADS } from '../loads.js';
import { startNats } from '../nats.js';
import { median, whole } from '../report.js';
import { checkScores, untilScored } from '../scores.js';
import { Sender } from '../sender.js';
import { startService } from '../service.js';
import { costOf, usageOf } from '../usage.js';
import { workload } from '../workload.js';

const PARTITIONS = 16;
const ROUNDS = 3;
const SHAPES = [
  { label: 'One process', replicas: 1, servers: 0 },
  { label: 'One replica, one server', replicas: 1, servers: 1 },
  { label: 'Three replicas, three servers', replicas: 3, servers: 3 },
];

async function untilBalanced(replicas) {
  const fair = Math.floor(PARTITIONS / replicas.length);
  for (let tries = 0; tries < 240; tries++, await sleep(500)) {
    const owned = await Promise.all(replicas.map(async ({ metrics }) => (await metrics())('evalcol_partitions')));
    if (owned.every((count) => count >= fair) && owned.reduce((a, b) => a + b) === PARTITIONS) return;
  }
  throw new Error('the replicas did not share out the partitions');
}

/** Measures the CPU microseconds per span in evalcol and in NATS. Requests go to the replicas round-robin. */
async function measure(options, shape, { format, batch, inFlight, traces }) {
  const servers = await startNats(shape.servers);
  const cluster = { nats: { servers: servers.map(({ url }) => url) }, partitions: PARTITIONS };
  const replicas = [];
  try {
    while (replicas.length < shape.replicas)
      replicas.push(await startService(options, shape.servers ? { cluster } : {}));
    if (shape.servers) await untilBalanced(replicas);
    const [spans, files] = [workload(format), replicas.map(({ scores }) => scores)];
    const sender = new Sender({ urls: replicas.flatMap(({ urls }) => urls) }, spans, batch);
    const count = options.traces ?? traces / 2;
    const round = async () => {
      const before = await usageOf(servers);
      const { cpu, peak } = await costOf(replicas, () =>
        sender.saturate(count, inFlight).then(() => untilScored(files, sender.sent)),
      );
      const perSpan = (seconds) => (1e6 * seconds) / (count * spans.spansPerTrace);
      return { evalcol: perSpan(cpu), nats: perSpan((await usageOf(servers)).cpu - before.cpu), peak };
    };
    await round();
    const rounds = [];
    while (rounds.length < ROUNDS) rounds.push(await round());
    await checkScores(files, sender.sent);
    const of = (field) => whole(median(rounds.map((each) => each[field])));
    return `evalcol ${of('evalcol')} µs a span, NATS ${of('nats')} µs; evalcol's memory ${of('peak')} MB in all`;
  } finally {
    await Promise.all(replicas.map(({ stop }) => stop()));
    await Promise.all(servers.map(({ stop }) => stop()));
  }
}

export async function cluster(options) {
  for (const load of [LOADS.protobuf, LOADS.small]) {
    console.log(load.label);
    for (const shape of SHAPES) console.log(`    ${shape.label.padEnd(32)}${await measure(options, shape, load)}`);
  }
}
