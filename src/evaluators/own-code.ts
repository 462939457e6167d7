import { z } from 'zod';
import type { ComponentContext } from '../component/definition.js';
import { occasionalWarnings } from '../component/host.js';
import { names, section, size, wait } from '../component/settings.js';
import { asFields, asList, asText, type Fields, isFields, roundedInteger, toText } from '../lib/json.js';
import { FLAGS } from '../model/row.js';
import type { Launcher } from '../user-code/child.js';
import { Pool } from '../user-code/pool.js';
import { requestFor } from '../user-code/request.js';
import { EVIDENCE_FIELDS } from './gaps.js';
import { judgeNumber, rangeSettings } from './range.js';
import type { SlowWork } from './scoring.js';
import type { Verdict } from './verdict.js';

// Shared by the `module` and `process` evaluators: their settings, and the parsing of what the user's code returns.

export const timeout = wait.prefault('30s');

export const queueSettings = section({
  max_size: size.prefault('1GiB').describe('Disk space for waiting rows. When full, rows are skipped and counted.'),
});

export const ownCodeSettings = {
  options: z.record(z.string(), z.unknown()).default({}).describe('Passed to your code unchanged.'),
  categorical: z
    .union([z.boolean(), names], 'expected true, false or a list of score names')
    .default(false)
    .describe('Treat text values as categories: `true` for every score, or a list of score names.'),
  ...rangeSettings,
  reads: z
    .array(z.enum(EVIDENCE_FIELDS))
    .optional()
    .describe("The row's fields that your code reads. A pass is skipped if a flag says that one may be incomplete."),
  tolerates: z
    .array(z.enum(FLAGS))
    .default([])
    .describe('The flags that your code deals with itself. Without `incomplete` here, it cannot pass such a row.'),
  timeout: timeout.describe('The time limit for one row. After it, the code is stopped and the score is an error.'),
  concurrency: z.int().positive().max(256).default(1).describe('How many copies of the code may run at once.'),
  queue: queueSettings,
};

type Settings = z.output<z.ZodObject<typeof ownCodeSettings>>;
/** The settings that decide how a returned value becomes a verdict. */
type ResultSettings = Pick<Settings, 'categorical' | keyof typeof rangeSettings>;

const MAX_SCORES_PER_ROW = 100;
const MAX_RESULT_CHARACTERS = 2 ** 20;
/** LangSmith's other fields, which are kept as metadata. */
const LANGSMITH_EXTRAS = ['correction', 'evaluatorInfo', 'evaluator_info', 'extra'];

export function ownCodeWork(launcher: Launcher, settings: Settings, context: ComponentContext): SlowWork {
  const pool = new Pool(launcher, context.clock, settings.timeout);
  const warn = occasionalWarnings(context);
  return {
    concurrency: settings.concurrency,
    quota: settings.queue.max_size,
    readsSpans: true,
    close: () => pool.close(),
    async evaluate(row, { spanRows }) {
      try {
        return verdictsOf(await pool.call(requestFor(row, spanRows, settings.options)), settings, context.name);
      } catch (error) {
        // The error's message may quote the row, so it is kept out of the log.
        warn('own_code', `Evaluator ${context.id} failed on a row. The comment of its error score says why`);
        throw error;
      }
    },
  };
}

export function verdictsOf(returned: unknown, settings: ResultSettings, ownName: string): Verdict[] {
  if (toText(returned).length > MAX_RESULT_CHARACTERS) throw new Error('the result is over 1MiB');
  const items = flatten(returned);
  if (items.length > MAX_SCORES_PER_ROW) throw new Error(`the code gave over ${MAX_SCORES_PER_ROW} scores for one row`);
  if (items.length === 0) return [{ skipped: 'the code gave no score' }];
  return items.map((item) => verdictOf(isFields(item) ? item : { value: item }, settings, ownName));
}

function flatten(returned: unknown): unknown[] {
  return asList(asFields(returned)?.results ?? returned)?.flatMap(flatten) ?? [returned];
}

function verdictOf(item: Fields, settings: ResultSettings, ownName: string): Verdict {
  const { key, passed, skipped } = item;
  const [score = null, value = null] = [item.score, item.value].map(roundedInteger);
  if (!['key', 'score', 'value', 'passed', 'comment', 'skipped'].some((field) => field in item))
    throw new Error(
      'the result has no score or value. Return a boolean, a number, text, or {key, score, value, comment}',
    );
  if (key != null && !(typeof key === 'string' && /^\P{Cc}{1,100}$/u.test(key)))
    throw new Error("a result's key must be 1 to 100 characters of text");
  if (score !== null && typeof score !== 'number' && typeof score !== 'boolean')
    throw new Error("a result's score must be a number or a boolean. Give text as its value");

  const name = asText(key);
  const comment = item.comment == null ? undefined : toText(item.comment);
  // A `value` that is not an object takes precedence over `score`. The other of the two is kept in the metadata.
  const chosen =
    (typeof value === 'object' ? (score ?? (value && toText(value))) : value) ??
    (typeof passed === 'boolean' ? passed : null);
  if (chosen === null || skipped) return { name, skipped: asText(skipped) ?? comment ?? 'the code gave no value' };

  const number = [chosen, score].find((each) => typeof each === 'number');
  const judged = typeof number === 'number' ? judgeNumber(number, settings) : {};
  const extras = LANGSMITH_EXTRAS.flatMap((field) =>
    item[field] == null || toText(item[field]) === '{}' ? [] : [[field, item[field]]],
  );
  const { categorical } = settings;
  return {
    name,
    value: chosen as number | boolean | string,
    isCategory: categorical === true || (categorical !== false && categorical.includes(name ?? ownName)),
    passed: [passed, chosen, score, judged.passed].find((each) => typeof each === 'boolean'),
    comment: comment ?? (typeof chosen === 'boolean' ? undefined : judged.comment),
    metadata: {
      ...(score !== null && Number(score) !== (typeof chosen === 'string' ? undefined : Number(chosen)) && { score }),
      ...(typeof value === 'object' && value !== null && score !== null && { value }),
      ...Object.fromEntries(extras),
      ...asFields(item.metadata),
    },
  };
}
