import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, relative, resolve, sep } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { codeOf, messageOf, SetupError } from '../lib/errors.js';
import { LOCAL_FILES } from './config-file.js';

const STARTER = new URL('../../config/local.yaml', import.meta.url);
const SCHEMA = fileURLToPath(new URL('../../config/evalcol.schema.json', import.meta.url));

export async function init(named: string | undefined, { force = false }: { force?: boolean }): Promise<void> {
  // A new evalcol.yaml would hide an evalcol.yml.
  const file = named ?? LOCAL_FILES.find(existsSync) ?? LOCAL_FILES[0];
  const text = readFileSync(STARTER, 'utf8').replace(/(?<=\$schema=).*/, () => schemaAddressFrom(dirname(file)));
  try {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, text, { flag: force ? 'w' : 'wx' });
  } catch (error) {
    throw new SetupError(
      codeOf(error) === 'EEXIST' && existsSync(file)
        ? `${file} is already there, and was left as it is. Add --force to replace it, or name another file`
        : `Cannot write ${file}: ${messageOf(error)}`,
    );
  }
  process.stdout.write(nextSteps(file));
}

/** Points at the installed schema, which follows upgrades. Inside a project the path is relative, for any checkout. */
function schemaAddressFrom(directory: string): string {
  const isInProject = SCHEMA.startsWith(process.cwd() + sep);
  if (!isInProject) return pathToFileURL(SCHEMA).href;
  return relative(resolve(directory), SCHEMA)
    .replaceAll(sep, '/')
    .replace(/^(?!\.\.\/)/, './');
}

function nextSteps(file: string): string {
  const isFound = file === LOCAL_FILES.find(existsSync);
  const option = isFound ? '' : ` --config ${/^[\w./-]+$/.test(file) ? file : JSON.stringify(file)}`;
  return `Wrote ${file}. It needs no key or account.

1. Start evalcol:         evalcol run${option}
2. Start your agent with: OTEL_EXPORTER_OTLP_ENDPOINT=http://localhost:4318
3. Six seconds after each run, its scores are printed and added to scores.jsonl.

After an edit, "evalcol validate${option}" checks the file.
Keep .evalcol/ out of version control: it holds prompts.
`;
}
