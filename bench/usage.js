import { existsSync, readdirSync, readFileSync } from 'node:fs';

const TICKS_PER_SECOND = 100;
const SAMPLE_EVERY_MS = 50;

export const hasProc = existsSync('/proc/self/status');

/** Returns an empty string if the process or thread has just ended. */
function read(path) {
  try {
    return readFileSync(path, 'utf8');
  } catch {
    return '';
  }
}

/** Returns the fields of `stat` from the third on, because the second is a name that may hold spaces. */
const statOf = (pid) =>
  read(`/proc/${pid}/stat`)
    .replace(/^.*\) /s, '')
    .split(' ')
    .map(Number);

function withDescendants(pid) {
  const all = readdirSync('/proc').filter((name) => /^\d+$/.test(name));
  const parents = all.map((each) => statOf(each)[1]);
  const tree = [pid];
  for (const parent of tree) tree.push(...all.filter((_, index) => parents[index] === parent).map(Number));
  return tree;
}

/** Returns a function that reads the CPU-seconds and megabytes of a process and its current descendants. Linux only. */
export function usageReader(root) {
  if (!hasProc || !existsSync(`/proc/${root}`)) throw new Error(`/proc has no process ${root}`);
  const tree = withDescendants(root);
  const total = (of) => tree.reduce((sum, pid) => sum + of(pid), 0);
  const ticks = (pid) =>
    statOf(pid)
      .slice(11, 15)
      .reduce((sum, each) => sum + each, 0);
  const megabytes = (field) => (pid) => (Number(field.exec(read(`/proc/${pid}/status`))?.[1] ?? 0) * 1024) / 1e6;
  return async () => ({
    cpu: total(ticks) / TICKS_PER_SECOND,
    resident: total(megabytes(/^VmRSS:\s*(\d+)/m)),
    unmapped: total(megabytes(/^RssAnon:\s*(\d+)/m)),
  });
}

/** Returns the total usage of several targets. */
export async function usageOf(targets) {
  const all = await Promise.all(targets.map((target) => target.usage()));
  const sum = (field) => all.reduce((total, usage) => total + usage[field], 0);
  return { cpu: sum('cpu'), resident: sum('resident'), unmapped: sum('unmapped') };
}

/** Runs `work`. Returns the CPU-seconds that the targets spent on it, and their peak memory without mapped files. */
export async function costOf(targets, work) {
  const before = await usageOf(targets);
  let peak = before.unmapped;
  const sample = async () => {
    const usage = await usageOf(targets);
    peak = Math.max(peak, usage.unmapped);
    return usage;
  };
  const sampling = hasProc ? setInterval(sample, SAMPLE_EVERY_MS) : undefined;
  const result = await work().finally(() => clearInterval(sampling));
  const { cpu } = await sample();
  return { result, cpu: cpu - before.cpu, peak };
}
