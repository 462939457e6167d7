import { type Pipeline, redacts } from '../config/pipelines.js';
import { printable } from '../exporters/console.js';
import { SetupError } from '../lib/errors.js';
import { stringifyJson } from '../lib/exact-json.js';
import { abridged } from '../lib/lists.js';
import { counted } from '../offline/format.js';
import { type Published, publish } from '../offline/publish/publish.js';
import { SavedResult } from '../offline/saved-result.js';
import type { PublishFlags } from './commands/options.js';
import { warn } from './offline-setup.js';
import { platformClient, scoreConfigsOf } from './platforms/clients.js';

/**
 * Returns a function that publishes the results once they are written, and resolves to an exit code. Returns undefined
 * without `--publish`. Call it early, so that a missing key is found before anything is run.
 */
export function publisherFor(flags: PublishFlags & { readonly out: string }, pipelines: readonly Pipeline[]) {
  if (flags.publish === undefined) return undefined;
  if (pipelines.findIndex(redacts) > 0)
    throw new SetupError(
      'A result holds the rows of the first pipeline, which does not redact as a later one does. Put that one first',
    );
  const send = createPublisher(flags.publish, flags);
  return async () => {
    const published = await send(flags.out).catch((error) => {
      if (!(error instanceof SetupError)) throw error;
      throw new SetupError(
        `${error.message}\nThe results are in ${flags.out}. "evalcol publish" sends them without running anything again.`,
      );
    });
    console.error(describe(published));
    return reportRefusals(published);
  };
}

function createPublisher(exporter: string, { config, dataset }: PublishFlags) {
  const client = platformClient({ config, exporter });
  const scoreConfigs = scoreConfigsOf({ config, exporter });
  return async (directory: string) => publish(new SavedResult(directory).load(), client, { dataset, scoreConfigs });
}

const describe = ({ platform, name, dataset, runs, scores }: Published) =>
  printable(
    `Published ${counted(runs, 'run')} and ${counted(scores, 'score')} to ${platform} as "${name}", on dataset "${dataset}"`,
  );

function reportRefusals({ refused, differing_examples }: Published): number {
  if (differing_examples > 0)
    warn(
      `The platform has another question or answer key for ${counted(differing_examples, 'example')}. "evalcol datasets push" updates them`,
    );
  for (const line of abridged(refused.map((each) => `Refused: ${each}`))) console.error(printable(line));
  return refused.length > 0 ? 2 : 0;
}

export async function publishResult(
  directory: string,
  options: PublishFlags & { readonly to: string; readonly json?: boolean },
): Promise<number> {
  const published = await createPublisher(options.to, options)(directory);
  console.log(options.json ? stringifyJson(published) : describe(published));
  return reportRefusals(published);
}
