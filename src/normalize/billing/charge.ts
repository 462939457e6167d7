import { type Price, type Tokens, UNKNOWN_TOKENS } from '../../model/prices.js';
import { type BillingNotes, type ReportedCost, tierOf } from '../../payloads/billing-notes.js';
import type { TraceFacts } from '../analysis.js';
import type { ModelCall } from '../model-call.js';
import { billedCounts, hasUncountedAudio } from './billed-counts.js';
import { wasCutOff } from './cut-off.js';
import { kindOfModel } from './model-kind.js';
import { countsOfKind, type OtherCall, runsLocally } from './other-calls.js';
import type { ParentTotal } from './parent-totals.js';
import { reportsSessionCost } from './session-totals.js';
import { notesOnCall } from './span-notes.js';

/** The usage and cost of one call, or of a parent span whose total holds what its calls do not report. */
export interface Charge {
  readonly call: ModelCall;
  readonly isTotal: boolean;
  /** False for an embedding, reranking or other call that only adds to the cost. It has no `tokens`. */
  readonly isChat: boolean;
  readonly model: string | undefined;
  readonly tokens: Tokens | undefined;
  readonly nanodollars: number | undefined;
  /** Something that the call was billed by was not recorded, so its cost is a lower bound. */
  readonly lacksUsage: boolean;
  /** Something that the call used has no known price, so its cost is a lower bound. */
  readonly lacksPrice: boolean;
  /** Where the cost came from, and why it is only a lower bound if it is, in a few words for a person. */
  readonly basis: string;
}

type Subject = Pick<Charge, 'call' | 'isTotal' | 'isChat' | 'model' | 'tokens'>;

function charge({ call, isTotal, isChat, model, tokens }: Subject, price: Price): Charge {
  const { nanodollars, source, lacksRate, lacksCount } = price;
  let basis = source;
  if (lacksRate) basis += `; no price for ${lacksRate}`;
  if (lacksCount) basis += `; no record of ${lacksCount}`;
  const [lacksUsage, lacksPrice] = [lacksCount !== undefined, lacksRate !== undefined];
  return { call, isTotal, isChat, model, tokens, nanodollars, lacksUsage, lacksPrice, basis };
}

function exactly(nanodollars: number | undefined, source: string): Price {
  return { nanodollars, source, lacksRate: undefined, lacksCount: undefined };
}

const asReported = ({ nanodollars, source }: ReportedCost) => exactly(nanodollars, `reported in ${source}`);
const REFUSED = exactly(undefined, 'free: the request failed before the model ran');
const COVERED = exactly(undefined, "included in a parent span's total");
const NO_TOKENS: Tokens = { ...UNKNOWN_TOKENS, input: 0, output: 0 };

/** Returns a cost that no calculation of ours could improve on. */
function settled(call: ModelCall, notes: BillingNotes | undefined, tokens = call.tokens): Price | undefined {
  const stated = call.fact('costNanodollars');
  if (stated !== undefined) return exactly(stated, 'stated on the span');
  if (notes?.cachedBy) return exactly(0, `free: a hit in a response cache, according to ${notes.cachedBy}`);
  if (notes?.charge) return asReported(notes.charge);
  const part = notes?.partialCharge;
  // An embedding has no output to pay for. Otherwise, a call with no counts may have had tokens of both kinds.
  const isWhole = part && (tokens ? part.omits.every((side) => !tokens[side]) : part.omits.length === 2);
  return isWhole ? asReported(part) : undefined;
}

/** Our price stands in for a charge that covers only some of a call, unless that charge shows our price to be short. */
function withPartialCharge(price: Price, notes: BillingNotes | undefined): Price {
  const part = notes?.partialCharge;
  if (!part) return price;
  const isMore = part.nanodollars > (price.nanodollars ?? 0);
  // A charge for neither input nor output is for something that our price leaves out.
  if (!isMore && part.omits.length === 1) return price;
  const least = isMore ? { ...price, nanodollars: part.nanodollars, source: asReported(part).source } : price;
  return least.lacksRate ? least : lacking(least, `a total in ${part.source}`);
}

/**
 * An SDK's estimate comes from a table that may be stale, and seldom knows of tiers or tools. It is used only where we
 * have no price for the model, or no counts.
 */
function orEstimate(price: Price, estimate: ReportedCost | undefined): Price {
  if (!estimate || price.nanodollars !== undefined) return price;
  return exactly(estimate.nanodollars, `estimated in ${estimate.source}`);
}

function priceOf(
  { prices }: TraceFacts,
  call: ModelCall,
  model: string | undefined,
  tokens: Tokens,
  notes: BillingNotes | undefined,
  isSum = false,
): Price {
  return prices.price({
    model,
    requestModel: call.requestModel,
    provider: call.fact('provider'),
    serviceTier: tierOf(notes),
    time: Number(call.start / 1_000_000n),
    tokens,
    isSum,
  });
}

function lacking(price: Price, count: string | undefined): Price {
  return count === undefined || price.lacksCount !== undefined ? price : { ...price, lacksCount: count };
}

/** `isCovered` says that a parent's total holds the call's tokens if the call itself reports none. */
export function chargeForCall(
  facts: TraceFacts,
  call: ModelCall,
  model: string | undefined,
  isCovered: boolean,
): Charge {
  const notes = notesOnCall(call);
  const kind = kindOfModel(model ?? '');
  const isInTotal = isCovered && !call.tokens;
  const { tokens, unsettled } = kind
    ? { tokens: countsOfKind(call, kind), unsettled: undefined }
    : billedCounts(call, call.tokens ?? (isInTotal ? NO_TOKENS : UNKNOWN_TOKENS), model);
  const subject = { call, isTotal: false, isChat: true, model, tokens: call.tokens && tokens };

  const known = settled(call, notes);
  if (known) return charge(subject, known);
  const lostEnd = wasCutOff(call) ? 'the end of a call that was cut off' : undefined;
  if (isInTotal && !tokens.extras) return charge(subject, lacking(COVERED, lostEnd));
  if (call.failed && !call.tokens && !lostEnd) return charge(subject, REFUSED);

  let price = priceOf(facts, call, model, tokens, notes);
  // With no counts, a price for a chat model would not have helped.
  if (!call.tokens && !kind && price.lacksCount) price = { ...price, lacksRate: undefined };
  const isFree = price.nanodollars === 0 && !isInTotal;
  if (isFree) return charge(subject, withPartialCharge(price, notes));
  price = lacking(price, lostEnd ?? unsettled ?? notes?.uncounted ?? call.fact('uncounted'));
  if (!kind && price.nanodollars !== undefined && hasUncountedAudio(call, tokens, model)) {
    const asAudio = { ...tokens, extras: { ...tokens.extras, inputAudio: tokens.input } };
    if (priceOf(facts, call, model, asAudio, notes).nanodollars !== price.nanodollars)
      price = lacking(price, 'the audio tokens');
  }
  // An SDK makes its estimate from the same counts, so it lacks the end of the call too.
  return charge(subject, withPartialCharge(lacking(orEstimate(price, notes?.estimate), lostEnd), notes));
}

export function chargeForOther(facts: TraceFacts, other: OtherCall, model: string | undefined): Charge {
  const { call, tokens } = other;
  const subject = { call, isTotal: false, isChat: false, model, tokens: undefined };
  const notes = notesOnCall(call);
  const known = settled(call, notes, tokens);
  if (known) return charge(subject, known);
  if (call.failed && tokens.input === undefined && !wasCutOff(call)) return charge(subject, REFUSED);

  const price = priceOf(facts, call, model, tokens, notes);
  const isUnpriced = price.nanodollars === undefined && price.lacksRate !== undefined;
  // Nobody bills for a local model, but the user may have given it a price, which then applies where it can.
  if (price.nanodollars === undefined && runsLocally(other))
    return charge(subject, exactly(undefined, 'free: a local model'));
  // Until the model has a price, it is not known whether it is billed by tokens.
  const own = isUnpriced ? { ...price, lacksCount: undefined } : price;
  return charge(subject, withPartialCharge(orEstimate(own, notes?.estimate), notes));
}

/** `under` are the calls that the total stands for. They tell its provider and tier. */
export function chargeForTotal(
  facts: TraceFacts,
  { call, tokens, part }: ParentTotal,
  model: string | undefined,
  under: readonly ModelCall[],
): Charge {
  const subject = { call, isTotal: true, isChat: true, model, tokens };
  if (part === 'doubtful')
    return charge(
      subject,
      lacking(exactly(undefined, 'not counted: a total that exceeds its calls'), 'when the rest was spent'),
    );

  // A cost on the span covers all of its calls, and the AI SDK copies the metadata of only the last one to their parent.
  const notes = notesOnCall(call);
  const isOfAllCalls = part === 'whole' && (under.length <= 1 || !call.outermost.attributes.has('ai.operationId'));
  const known = isOfAllCalls ? settled(call, notes) : undefined;
  if (known) return charge(subject, known);

  const [first = call] = under;
  const isSum = part === 'remainder' || under.length !== 1;
  const { tokens: billed, unsettled } = billedCounts(call, tokens ?? UNKNOWN_TOKENS, model);
  const price = lacking(priceOf(facts, first, model, billed, notesOnCall(first) ?? notes, isSum), unsettled);
  const estimate = isOfAllCalls ? notes?.estimate : undefined;
  const counted = { ...subject, tokens: tokens && billed };
  if (reportsSessionCost(call.outermost)) return charge(counted, priceOfTurn(facts, call, price, estimate));
  // The SDK saw each call's model, size and cache, which a total hides.
  const isBetter = estimate && estimate.nanodollars > (price.nanodollars ?? 0);
  return charge(counted, withPartialCharge(isBetter ? asReported(estimate) : price, isOfAllCalls ? notes : undefined));
}

/** Prices a turn whose reported cost may be the whole session's. `byTokens` is the least that the turn can have cost. */
function priceOfTurn({ sessionTotals }: TraceFacts, call: ModelCall, byTokens: Price, total?: ReportedCost): Price {
  if (!total) return lacking(byTokens, call.tokens?.cacheRead || call.tokens?.cacheWrite ? undefined : 'cached tokens');
  const before = sessionTotals.before(call.outermost);
  // A total that has fallen was started afresh.
  if (before === undefined || total.nanodollars < before) return asReported(total);
  // Had the total been started afresh and grown past the last one, the turn would have cost all of it.
  const added = Math.max(total.nanodollars - before, Math.min(byTokens.nanodollars ?? 0, total.nanodollars));
  return lacking(
    exactly(added, `what ${total.source} has grown by in the session`),
    'whether the total was started afresh',
  );
}
