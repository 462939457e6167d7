import { parseArgs } from 'node:util';
import { cluster } from './cases/cluster.js';
import { rows } from './cases/files.js';
import { latency } from './cases/latency.js';
import { openTraces } from './cases/open-traces.js';
import { scaling } from './cases/scaling.js';
import { shapes, stall } from './cases/shapes.js';
import { soak } from './cases/soak.js';
import { start } from './cases/start.js';
import { throughput } from './cases/throughput.js';
import { endpointAt } from './endpoint.js';
import { LOADS } from './loads.js';

// A case is a function of the options. It reports its own figures, and throws if a score is wrong.
const FOR_ANY_ENDPOINT = {
  start,
  protobuf: throughput(LOADS.protobuf),
  small: throughput(LOADS.small),
  json: throughput(LOADS.json),
  latency,
};
const USUAL = { ...FOR_ANY_ENDPOINT, open: openTraces, shapes };
const ALL = { ...USUAL, scaling, stall, soak, cluster, 'rows-jsonl': rows('jsonl'), 'rows-csv': rows('csv') };

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    quiet: { type: 'string', default: '6s' },
    traces: { type: 'string' },
    minutes: { type: 'string', default: '10' },
    rate: { type: 'string', default: '1000' },
    shape: { type: 'string', multiple: true, default: [] },
    megabytes: { type: 'string', default: '60' },
    'node-option': { type: 'string', multiple: true, default: [] },
    endpoint: { type: 'string' },
    header: { type: 'string', multiple: true, default: [] },
    pid: { type: 'string' },
  },
});

function refuse(problem) {
  console.error(problem);
  process.exit(2);
}

function positive(flag, text = values[flag]) {
  if (text !== undefined && !(Number(text) > 0)) refuse(`--${flag} cannot be "${values[flag]}"`);
  return text && Number(text);
}

const [, amount = '', unit] = /^(.+?)(ms|s)$/.exec(values.quiet) ?? [];
const quietMs = positive('quiet', amount) * (unit === 's' ? 1000 : 1);
const headers = Object.fromEntries(
  values.header.map((text) => /^([^:=]+)[:=]\s*(.*)$/.exec(text)?.slice(1) ?? refuse('--header takes NAME=VALUE')),
);
const options = {
  quietMs,
  traces: positive('traces'),
  minutes: positive('minutes'),
  rate: positive('rate'),
  shapes: values.shape,
  megabytes: positive('megabytes'),
  nodeOptions: values['node-option'],
  endpoint: values.endpoint && endpointAt(values.endpoint, headers, positive('pid'), quietMs),
};

const cases = options.endpoint ? FOR_ANY_ENDPOINT : ALL;
const names = positionals.length > 0 ? positionals : Object.keys(options.endpoint ? cases : USUAL);
for (const name of names)
  if (!Object.hasOwn(cases, name)) refuse(`No case "${name}". Cases: ${Object.keys(cases).join(', ')}`);

console.log(
  `Node ${process.version}, ${values.endpoint ?? `quiet period ${values.quiet}`}. Memory is without mapped files, unless it says RSS.\n`,
);
for (const name of names) await cases[name](options);
