import { asFields, asNumber, asText, toText } from '../lib/json.js';
import { pushTo } from '../lib/lists.js';
import { unwrap } from '../payloads/envelope.js';
import { isPause } from './control-flow.js';
import type { Observation } from './observation.js';
import { type Branch, compareTimes, withAncestors } from './tree.js';

const START = '__start__';
const INTERRUPT = '__interrupt__';

interface Visit {
  readonly observation: Observation;
  readonly node: string;
  readonly step: number;
  /** A `node:task` pair for each enclosing graph, outermost first, joined by `|`. */
  readonly namespace: string;
}

const isInterrupted = ({ controlFlowException }: Observation) => isPause(controlFlowException);

/** Returns the LangGraph nodes visited in each graph run. A subgraph's nodes are `<outermost parent>:<node>`. */
export function findSteps(branch: Branch): string[][] {
  const runs = new Map<string, Visit[]>();
  const runOfTask = new Map<string, string>();
  for (const visit of findVisits(branch)) {
    const [outermostTask = ''] = visit.namespace.split('|');
    const run = runOfTask.get(outermostTask) ?? visit.observation.span.parentSpanId;
    runOfTask.set(outermostTask, run);
    pushTo(runs, run, visit);
  }
  const pauses = withAncestors(branch, branch.observations.filter(isInterrupted));
  return [...runs.values()].map((visits) => stepsOfRun(visits, pauses));
}

/** Every span inside a node carries the node's metadata, so a visit is the outermost span of each task. */
function findVisits({ observations }: Branch): Visit[] {
  const visits = new Map<string, Visit>();
  for (const observation of observations) {
    const metadata = observation.fact('metadata');
    const node = asText(metadata?.langgraph_node);
    if (!metadata || !node) continue;
    const step = asNumber(metadata.langgraph_step) ?? 0;
    const namespace = asText(metadata.langgraph_checkpoint_ns) ?? `${node}:${step}`;
    // A node that is resumed within the same trace keeps its task, and runs again under another graph span.
    const earlier = visits.get(namespace);
    const isRerun =
      earlier !== undefined && isInterrupted(earlier.observation) && !earlier.observation.contains(observation);
    if (isRerun)
      visits.set(`${namespace} ${earlier.observation.index}`, { ...earlier, namespace: `paused ${namespace}` });
    if (!earlier || isRerun) visits.set(namespace, { observation, node, step, namespace });
  }
  return [...visits.values()].sort(
    (a, b) =>
      compareTimes(a.observation.span.start, b.observation.span.start) || a.observation.index - b.observation.index,
  );
}

function stepsOfRun(visits: readonly Visit[], pauses: ReadonlySet<Observation>): string[] {
  const steps: string[] = [];
  const entered = new Set<string>();
  for (const visit of visits) {
    const graph = visit.namespace.split('|').slice(0, -1).join('|');
    const prefix = graph === '' ? '' : `${graph.replace(/^paused /, '').split(':')[0]}:`;
    // LangGraph for Python creates no span for the start node.
    if (!entered.has(graph) && visit.node !== START && (graph === '' ? !isResumed(visit) : visit.step <= 1)) {
      steps.push(prefix + START);
    }
    entered.add(graph);
    steps.push(prefix + visit.node);
  }
  const state = asFields(unwrap(visits[0]?.observation.parent?.fact('output')));
  const paused = state?.[INTERRUPT] !== undefined || visits.some(({ observation }) => pauses.has(observation));
  return paused ? [...steps, INTERRUPT] : steps;
}

/** A graph is resumed with a `Command`, or with no input at all after a breakpoint. */
function isResumed({ observation, step }: Visit): boolean {
  if (step <= 1 && observation.parent === undefined) return false;
  const input = unwrap(observation.parent?.fact('input'));
  if (input == null || /^(None|null|\{"input":null\}|\{\})$/.test(toText(input))) {
    // The input is also empty when content is hidden, so require a recorded output and a step after the first.
    return step > 1 && observation.parent?.fact('output') !== undefined;
  }
  const command = asFields(asFields(input)?.input) ?? asFields(input);
  return command?.resume != null || /^(\{"input":")?Command\(.*resume=/.test(toText(input).slice(0, 200));
}
