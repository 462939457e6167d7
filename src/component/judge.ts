/** The values that a judge may give. */
export type Scale =
  | { readonly kind: 'boolean' }
  | { readonly kind: 'continuous' }
  | { readonly kind: 'choices'; readonly values: readonly number[] }
  | { readonly kind: 'categories'; readonly values: readonly string[] };

export interface Question {
  readonly system: string;
  readonly prompt: string;
  readonly scale: Scale;
  /** The field of the JSON reply that holds the value. The judge writes its reasoning before this field. */
  readonly field: string;
}

export interface Judgement {
  readonly value: boolean | number | string;
  readonly reasoning: string;
}

/** The result of asking a judge. A call that gave no judgement may still have cost something. */
export type Answer = (Judgement | { readonly skipped: string } | { readonly error: string }) & {
  /** The cost of the call. It is null when unknown: the model has no price, or the reply had no usage. */
  readonly nanodollars: number | null;
  readonly isCached?: boolean;
};

/** A configured model, with its limits. Every evaluator that names it shares them. */
export interface Judge {
  readonly name: string;
  readonly provider: string;
  readonly model: string;
  readonly concurrency: number;
  /** The most characters of a row that one prompt may hold. */
  readonly maxInput: number;
  /** Bytes that may wait on disk, for each evaluator. */
  readonly quota: number;
  /** Never rejects. `since` is when the row was queued, and `mask` is applied to what is cached. */
  ask(
    question: Question,
    options: {
      readonly since: number;
      readonly proceed?: OwnershipCheck | undefined;
      /** The row that is judged. A revision of it gets the earlier answer to the same question, whatever the cache's age. */
      readonly row?: { readonly id: string; readonly isRevision: boolean } | undefined;
      mask(text: string): string;
    },
  ): Promise<Answer>;
  /** Whether the text is the prompt or the reply of a recent call. A gateway may trace our calls and send them back. */
  recognises(text: string): boolean;
  /** Starts no more calls, so that none is paid for and then cut off by `close`. */
  windDown(): void;
  close(): Promise<void>;
}

// Each call to a judge is marked in three ways, so that its span is not scored if a gateway traces it and sends it back.
// Gateways differ in which of the marks they pass on.

/** The start of the trace id in each call's `traceparent`. */
export const JUDGE_TRACE_PREFIX = 'e7a1c01d0d6e';
/** A header of each call, and a key of its baggage. */
export const JUDGE_HEADER = 'x-evalcol-judge';
export const JUDGE_ATTRIBUTE = /evalcol[._-]judge$/;
/** The first line of each call's system prompt. */
export const JUDGE_PREAMBLE = 'You are a judge in an evalcol evaluation.';

/** Called just before money is spent. Resolves to false if another replica has taken over the row's partition. */
export type OwnershipCheck = () => Promise<boolean>;
