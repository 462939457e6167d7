import { setTimeout as sleep } from 'node:timers/promises';
import { report, whole } from '../report.js';
import { EVALUATORS } from '../scores.js';
import { Sender } from '../sender.js';
import { withTarget } from '../service.js';
import { NAMES, PROSE, STRUCTURES, TEXTS } from '../shapes.js';
import { costOf } from '../usage.js';
import { workload } from '../workload.js';

const SHAPES = { ...TEXTS, ...NAMES, ...STRUCTURES };
/** A quarter of the small size is just under the longest Python literal that evalcol parses. */
const [SMALL, LARGE] = [360_000, 3_600_000];
/** CPU time is counted in steps of 10 ms, so one small trace is too little to measure. */
const SMALL_TRACES = 4;
const GROWTH = { unit: 'x', must: 20, aim: 12 };
const QUIET_MS = 50;
const PROBE_EVERY_MS = 10;

/** `pii` reads the text as it arrived. The history keeps every trace, so every field of the row is masked too. */
const { pii, ...others } = EVALUATORS;
const PROCESSORS = { pii, redact: null, ...others };
const SETTINGS = { history: { content_per_second: 1e6 } };

/** Calls `use` with a function that sends traces of a shape, one at a time, and resolves once all are scored. */
function withRedactingService(options, use) {
  return withTarget({ ...options, quietMs: QUIET_MS, processors: PROCESSORS }, SETTINGS, (service) => {
    let sent = 0;
    const senderOf = (shape, size) => {
      const spans = workload('protobuf', shape(size));
      return async (traces) => {
        // Traces that are scored together would share the masking of their equal texts.
        for (let left = traces; left > 0; left--) {
          await new Sender({ ...service, firstTrace: () => sent }, spans, spans.spansPerTrace).saturate(1, 1);
          await service.settled(++sent);
        }
      };
    };
    return use(service, senderOf);
  });
}

/** Returns the CPU-seconds that a trace costs at each size. Noise only adds, so the lower of two rounds counts. */
async function costsOf(service, senderOf, shape) {
  const costs = [];
  for (const size of [SMALL, LARGE]) {
    const [send, traces] = [senderOf(shape, size), size === SMALL ? SMALL_TRACES : 1];
    const round = async () => (await costOf([service], () => send(traces))).cpu / traces;
    costs.push(Math.min(await round(), await round()));
  }
  return costs;
}

function chosen({ shapes }) {
  const unknown = shapes.find((name) => !Object.hasOwn(SHAPES, name));
  if (unknown) throw new Error(`No shape "${unknown}". Shapes: ${Object.keys(SHAPES).join(', ')}`);
  return Object.entries(SHAPES).filter(([name]) => shapes.length === 0 || shapes.includes(name));
}

export function shapes(options) {
  return withRedactingService(options, async (service, senderOf) => {
    await costsOf(service, senderOf, PROSE);
    const prose = await costsOf(service, senderOf, PROSE);
    console.log(`    ${'prose'.padEnd(26)}${whole(1000 * prose[1]).padStart(6)} ms of CPU for ${LARGE / 1e6} MB`);
    const results = [];
    for (const [name, shape] of chosen(options)) {
      const [small, large] = await costsOf(service, senderOf, shape);
      const [growth, ratio] = [large / small, Math.max(small / prose[0], large / prose[1])];
      results.push({ name, growth, ratio });
      const figures = `${growth.toFixed(1)} x a tenth of the size, ${ratio.toFixed(1)} x prose`;
      console.log(`    ${name.padEnd(26)}${whole(1000 * large).padStart(6)} ms, ${figures}`);
    }
    const reportWorst = (label, among, figure, target) => {
      const [worst] = results.filter(({ name }) => name in among).sort((a, b) => b[figure] - a[figure]);
      if (worst) report(options, label, worst[figure], target, worst.name);
    };
    reportWorst('Cost of ten times the size, worst shape', SHAPES, 'growth', GROWTH);
    reportWorst('Cost against prose, worst text', { ...TEXTS, ...NAMES }, 'ratio', { unit: 'x', must: 8, aim: 4 });
    reportWorst('Cost against prose, worst JSON', STRUCTURES, 'ratio', { unit: 'x', must: 30, aim: 4 });
  });
}

/** Prints the longest wait for `/healthz` while one trace of `--megabytes` is received and scored. */
export async function stall(options) {
  for (const [name, shape] of [['prose', PROSE], ...chosen(options)]) {
    await withRedactingService(options, async (service, senderOf) => {
      const send = senderOf(shape, options.megabytes * 1e6);
      let [isScored, longest] = [false, 0];
      const probe = async () => {
        for (; !isScored; await sleep(PROBE_EVERY_MS)) {
          const start = performance.now();
          await (await fetch(`${service.admin}/healthz`, { headers: { connection: 'close' } })).text();
          longest = Math.max(longest, performance.now() - start);
        }
      };
      const sendOne = () => send(1).finally(() => (isScored = true));
      const { cpu } = await costOf([service], () => Promise.all([probe(), sendOne()]));
      console.log(
        `${options.megabytes} MB of ${name}: /healthz waited ${whole(longest)} ms; ${cpu.toFixed(1)} CPU-seconds`,
      );
    });
  }
}
