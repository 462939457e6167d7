import { type Fields, toText } from '../lib/json.js';
import type { Prices } from '../model/prices.js';
import type { Trace } from '../model/span.js';
import { finalAnswer, lastUserText, readConversation } from '../payloads/conversation.js';
import { readDocuments } from '../payloads/documents.js';
import { unwrap } from '../payloads/envelope.js';
import { findAnswer } from './answer.js';
import type { SessionTotals } from './billing/session-totals.js';
import type { ConventionMatcher } from './convention-matcher.js';
import { attributeOrEvent } from './conventions/gen-ai-events.js';
import { type Charge, type CostSummary, findCharges, findCost } from './cost.js';
import { findModelCalls } from './duplicate-spans.js';
import type { Identity } from './identity.js';
import { findMainCalls } from './main-calls.js';
import type { ModelCall } from './model-call.js';
import type { Observation } from './observation.js';
import { findPause } from './pause.js';
import { findQuestion } from './question.js';
import type { FoundText } from './text-values.js';
import { findToolActivity, type ToolActivity } from './tool-calls.js';
import { findToolRuns, type ToolRun } from './tool-runs.js';
import { type Branch, bySpanTime, nearestAbove } from './tree.js';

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
  readonly sessionTotals: SessionTotals;
}

/** The calls, tools, cost, question and answer of one branch. Each is computed on first use. */
export class Analysis {
  readonly branch: Branch;
  readonly facts: TraceFacts;
  #calls: readonly ModelCall[] | undefined;
  #mainCalls: readonly ModelCall[] | undefined;
  #toolRuns: readonly ToolRun[] | undefined;
  #tools: ToolActivity | undefined;
  #charges: readonly Charge[] | undefined;
  #cost: CostSummary | undefined;
  #context: readonly string[] | undefined;
  #question: FoundText | null | undefined;
  #answer: FoundText | null | undefined;
  #isInterrupted: boolean | undefined;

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

  get tools(): ToolActivity {
    this.#tools ??= findToolActivity(this.branch, this.calls, this.toolRuns);
    return this.#tools;
  }

  get charges(): readonly Charge[] {
    this.#charges ??= findCharges(this);
    return this.#charges;
  }

  get cost(): CostSummary {
    this.#cost ??= findCost(this);
    return this.#cost;
  }

  get context(): readonly string[] {
    this.#context ??= contextSources(this.branch).flatMap(documentsOf);
    return this.#context;
  }

  get question(): FoundText | null {
    if (this.#question === undefined) {
      const custom = customField(this, 'input');
      this.#question = custom ?? findQuestion(this.branch, this.mainCalls, this.context) ?? null;
    }
    return this.#question;
  }

  get answer(): FoundText | null {
    if (this.#answer === undefined) {
      const custom = customField(this, 'output');
      this.#answer = custom ?? findAnswer(this) ?? null;
    }
    return this.#answer;
  }

  get input(): string | null {
    return this.question?.text ?? null;
  }

  get output(): string | null {
    return this.answer?.text ?? null;
  }

  /** Whether the run stopped to wait for a person. */
  get isInterrupted(): boolean {
    this.#isInterrupted ??= findPause(this);
    return this.#isInterrupted;
  }
}

/**
 * Reads an attribute that the `fields` setting names, which may hold messages. It comes from the outermost span that has
 * it: among siblings, from the first for the input and from the last for the output.
 */
function customField({ branch, facts }: Analysis, side: 'input' | 'output'): FoundText | undefined {
  for (const key of facts.matcher.settings.fields[side] ?? []) {
    const having = branch.observations.filter((each) => attributeOrEvent(each, key) !== undefined);
    const source = side === 'input' ? having[0] : lastOutermost(having);
    if (!source) continue;
    const value = attributeOrEvent(source, key);
    const messages = readConversation(value);
    const text = messages ? (side === 'input' ? lastUserText : finalAnswer)(messages) : toText(value);
    if (text !== undefined) return { text, source, key };
  }
  return undefined;
}

function lastOutermost(spans: readonly Observation[]): Observation | undefined {
  return spans.reduce<Observation | undefined>((last, each) => (last?.contains(each) ? last : each), undefined);
}

function documentsOf(each: Observation): string[] {
  return each.fact('documents') ?? (each.role === 'retriever' ? readDocuments(unwrap(each.fact('output'))) : []);
}

/** Returns the spans that retrieved documents. When retrievers are nested, only the outermost one counts. */
export function contextSources(branch: Branch): Observation[] {
  const sources = branch.observations.filter((each) => each.role !== 'other' && documentsOf(each).length > 0);
  if (sources.length === 0) return [];
  const isSource = new Set(sources);
  const outerSource = nearestAbove(branch, (each) => isSource.has(each));
  return sources.filter((each) => !outerSource(each)).sort(bySpanTime);
}
