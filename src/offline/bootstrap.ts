import type { Host } from '../component/host.js';
import type { Config } from '../config/load.js';
import { draftOf } from '../datasets/draft.js';
import type { Fields } from '../lib/json.js';
import type { Row } from '../model/row.js';
import type { Inputs } from './inputs.js';
import { scoreInputs } from './score-inputs.js';
import { usedProcessors } from './used-processors.js';

export interface BootstrapSettings {
  readonly dimension?: string;
  readonly limit?: number;
  readonly idPrefix: string;
  readonly reference?: boolean;
  readonly redact: boolean;
}

export interface BootstrapCounts {
  drafted: number;
  references: number;
  /** The number of rows left out, by reason. */
  readonly left_out: Record<string, number>;
}

/** The ids of the `redact` processors that the config's pipelines use. */
export function redactorsOf(config: Config): string[] {
  return usedProcessors(config)
    .filter(({ definition }) => definition.type === 'redact')
    .map(({ id }) => id);
}

/** Drafts a dataset record from each run, and counts in `tally`. Rows are normalized and masked, but not scored. */
export async function* draftRecords(
  inputs: Inputs,
  config: Config,
  host: Host,
  settings: BootstrapSettings,
  tally: BootstrapCounts,
): AsyncIterable<Fields> {
  const { limit = Infinity, idPrefix, dimension, reference } = settings;
  const processors = settings.redact ? redactorsOf(config) : [];
  const pipelines = config.pipelines.slice(0, 1).map((pipeline) => ({ ...pipeline, processors }));
  for await (const updates of scoreInputs(inputs, { ...config, pipelines, judges: new Map() }, host)) {
    for (const { row } of updates) {
      const reason = reasonToLeaveOut(row) ?? (tally.drafted >= limit ? 'past --limit' : undefined);
      if (reason) {
        tally.left_out[reason] = (tally.left_out[reason] ?? 0) + 1;
        continue;
      }
      const id = `${idPrefix}-${String(++tally.drafted).padStart(4, '0')}`;
      const { record, isReference } = draftOf(row, { id, dimension, reference });
      if (isReference) tally.references++;
      yield record;
    }
  }
}

function reasonToLeaveOut({ flags, input, output }: Row): string | undefined {
  if (flags.includes('judge_call')) return "a judge's own call";
  if (flags.includes('not_llm')) return 'no GenAI span';
  return input?.trim() || output?.trim() ? undefined : 'no input and no output';
}
