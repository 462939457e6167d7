import { type Fields, toText } from '../lib/json.js';
import type { Prices } from '../model/prices.js';
import type { Trace } from '../model/span.js';
import { readDocuments } from '../payloads/documents.js';
import { unwrap } from '../payloads/envelope.js';
import type { ConventionMatcher } from './convention-matcher.js';
import { type CostSummary, findCost } from './cost.js';
import { findModelCalls } from './duplicate-spans.js';
import type { Identity } from './identity.js';
import type { ModelCall } from './model-call.js';
import type { Observation } from './observation.js';
import { findToolUses, type ToolUse } from './tool-calls.js';
import { findToolRuns, type ToolRun } from './tool-runs.js';
import { type Branch, bySpanTime, nearestAbove } from './tree.js';
import { findInput, findMainCalls, findOutput } from './turn.js';

/** The data shared by all the rows of one trace. */
export interface TraceFacts {
  readonly trace: Trace;
  readonly identity: Identity;
  identityOf(observations: readonly Observation[]): Identity;
  attributes(): Fields;
  readonly isJudgeCall: boolean;
  readonly expected: Fields | null;
  readonly stateDiff: Fields | null;
  readonly matcher: ConventionMatcher;
  readonly prices: Prices;
}

/** The calls, tools, cost, question and answer of one branch. Each is computed on first use. */
export class Analysis {
  readonly branch: Branch;
  readonly facts: TraceFacts;
  #calls: readonly ModelCall[] | undefined;
  #mainCalls: readonly ModelCall[] | undefined;
  #toolRuns: readonly ToolRun[] | undefined;
  #toolUses: readonly ToolUse[] | undefined;
  #cost: CostSummary | undefined;
  #context: readonly string[] | undefined;
  #input: string | null | undefined;
  #output: string | null | undefined;

  constructor(branch: Branch, facts: TraceFacts) {
    this.branch = branch;
    this.facts = facts;
  }

  get calls(): readonly ModelCall[] {
    this.#calls ??= findModelCalls(this.branch);
    return this.#calls;
  }

  get mainCalls(): readonly ModelCall[] {
    this.#mainCalls ??= findMainCalls(this.branch, this.calls);
    return this.#mainCalls;
  }

  get toolRuns(): readonly ToolRun[] {
    this.#toolRuns ??= findToolRuns(this.branch);
    return this.#toolRuns;
  }

  get toolUses(): readonly ToolUse[] {
    this.#toolUses ??= findToolUses(this.calls, this.toolRuns);
    return this.#toolUses;
  }

  get cost(): CostSummary {
    this.#cost ??= findCost(this);
    return this.#cost;
  }

  get context(): readonly string[] {
    this.#context ??= findContext(this.branch);
    return this.#context;
  }

  get input(): string | null {
    if (this.#input === undefined) {
      const keys = this.facts.matcher.settings.fields.input;
      this.#input = customField(this.branch, keys) ?? findInput(this.branch, this.mainCalls, this.context) ?? null;
    }
    return this.#input;
  }

  get output(): string | null {
    if (this.#output === undefined) {
      const keys = this.facts.matcher.settings.fields.output;
      this.#output = customField(this.branch, keys) ?? findOutput(this.branch, this.mainCalls) ?? null;
    }
    return this.#output;
  }
}

/** Reads an attribute that the `fields` setting names, from the outermost span that has it. */
function customField({ observations }: Branch, keys: readonly string[] | undefined): string | undefined {
  if (!keys) return undefined;
  for (const key of keys) {
    const value = observations.find(({ attributes }) => attributes.get(key) !== undefined)?.attributes.get(key);
    if (value !== undefined) return toText(value);
  }
  return undefined;
}

function documentsOf(each: Observation): string[] {
  return each.fact('documents') ?? (each.role === 'retriever' ? readDocuments(unwrap(each.fact('output'))) : []);
}

/** Returns the retrieved documents. When retrievers are nested, only the outermost one's documents count. */
function findContext(branch: Branch): string[] {
  const sources = branch.observations.filter((each) => each.role !== 'other' && documentsOf(each).length > 0);
  if (sources.length === 0) return [];
  const isSource = new Set(sources);
  const outerSource = nearestAbove(branch, (each) => isSource.has(each));
  return sources
    .filter((each) => !outerSource(each))
    .sort(bySpanTime)
    .flatMap(documentsOf);
}
