import { parse } from 'node:path';
import { type ReadOptions, resolveReadOptions } from '../../datasets/read-options.js';
import { readDataset } from '../../datasets/rows-file.js';
import { ApiError } from '../../http/api.js';
import { SetupError } from '../../lib/errors.js';
import { stringifyJson } from '../../lib/exact-json.js';
import { abridged, addIfNew } from '../../lib/lists.js';
import { datasetsOf } from '../../platforms/hosts.js';
import { pushRows } from '../../platforms/push.js';
import { findRegistry } from '../config-file.js';
import { platformClient } from './clients.js';

export async function push(
  file: string,
  options: ReadOptions & { to: string; name?: string; config?: string; json?: boolean },
): Promise<number> {
  const { to, name = parse(file).name, config } = options;
  const host = datasetsOf(platformClient({ config, exporter: to }));

  const reading = await resolveReadOptions({ ...options, formats: (await findRegistry(config)).formats });
  const dataset = readDataset({ path: file, name: file }, (reason) => `Cannot read ${file}: ${reason}`, reading);
  const { rows } = dataset;
  const problems = [...dataset.problems];
  for (const note of dataset.notes) process.stderr.write(`warning: ${note}\n`);
  const ids = new Set<string>();
  for (const { place, row } of rows) {
    if (row.inputs === null) problems.push(`${place}: the row has no input`);
    if (row.id && !addIfNew(ids, row.id)) problems.push(`${place}: an earlier row has the same id`);
  }
  if (rows.length + problems.length === 0) problems.push(`${file} has no rows`);
  if (problems.length > 0) throw new SetupError([...abridged(problems), 'Nothing was pushed.'].join('\n'));

  const report = await pushRows(host, name, rows).catch((error) => {
    if (!(error instanceof ApiError)) throw error;
    throw new SetupError(`${error.message}\nThe push is incomplete. Running it again duplicates nothing.`);
  });
  const { created, updated, unchanged, refused } = report;
  for (const { place, reason } of refused) process.stderr.write(`${place}: ${reason}\n`);
  const counts = `${created} created, ${updated} updated, ${unchanged} unchanged${refused.length > 0 ? `, ${refused.length} refused` : ''}`;
  console.log(
    options.json ? stringifyJson({ dataset: name, ...report }) : `${host.name} dataset "${name}": ${counts}.`,
  );
  return refused.length > 0 ? 2 : 0;
}
