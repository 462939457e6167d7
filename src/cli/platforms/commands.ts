import { type Command, Option } from 'commander';
import type { Query } from '../../http/api.js';
import type { Fields } from '../../lib/json.js';
import type { Listing } from '../../platforms/paging.js';

/** What was typed after a verb. */
export interface Given {
  /** The arguments, in order. */
  readonly ids: readonly [string, string, string];
  /** The `<json>` argument. */
  readonly body: Fields;
  /** The flags, by the platform's names for them. */
  readonly query: Query;
}

export interface Verb<Client> {
  /** Such as `queues get <id>`. */
  readonly usage: string;
  readonly summary: string;
  /** For a list: its filters become flags. */
  readonly listing?: Listing;
  readonly flags?: readonly string[];
  readonly switches?: readonly string[];
  run(client: Client, given: Given): AsyncIterable<Fields> | Promise<unknown>;
}

export interface ConnectionFlags {
  readonly config?: string | undefined;
  readonly exporter?: string | undefined;
}

export interface Platform<Client> {
  readonly name: string;
  readonly summary: string;
  /** What each noun stands for. */
  readonly nouns: Readonly<Record<string, string>>;
  readonly verbs: readonly Verb<Client>[];
  connect(flags: ConnectionFlags): Promise<Client>;
}

const POSITIONS = ['cursor', 'page', 'offset'];

const flagOf = (key: string) => `--${key.replace(/[A-Z]/g, '-$&').replaceAll('_', '-').toLowerCase()}`;
const gather = (value: string, earlier: string | string[] | undefined) => (earlier ? [earlier, value].flat() : value);

export function addPlatform<Client>(program: Command, platform: Platform<Client>): void {
  const root = program.command(platform.name).description(platform.summary);
  const nouns = new Map(
    Object.entries(platform.nouns).map(([noun, summary]) => [noun, root.command(noun).description(summary)]),
  );
  for (const verb of platform.verbs) {
    const [noun = '', ...words] = verb.usage.split(' ');
    const command = (nouns.get(noun) as Command).command(words.join(' ')).description(verb.summary);
    const options = optionsOf(verb);
    for (const option of options.values()) command.addOption(option);
    if (verb.listing) command.option('-o, --out <file>', 'write JSONL here, and only if it is whole (default: stdout)');
    const hasBody = words.includes('<json>');
    if (hasBody) command.addHelpText('after', '\n<json> is an object, or a JSON or YAML file that holds one.');
    command
      .option(
        '-c, --config <file>',
        "connect as this config's exporter does (default: ./evalcol.yaml, else the environment)",
      )
      .option('--exporter <id>', 'which one, if it has several')
      .action(async () => {
        const { readBody, printResult } = await import('./io.js');
        const flags = command.opts();
        const given: Given = {
          ids: command.args as unknown as Given['ids'],
          body: hasBody ? readBody(command.args.at(-1) ?? '') : {},
          query: Object.fromEntries([...options].map(([key, option]) => [key, flags[option.attributeName()]])),
        };
        await printResult(verb.run(await platform.connect(flags), given), flags.out);
      });
  }
}

function optionsOf({ listing, flags = [], switches = [] }: Verb<never>): Map<string, Option> {
  const options = new Map<string, Option>();
  const add = (key: string, description?: string) => {
    const option = new Option(`${flagOf(key)} <value>`, description);
    options.set(key, option);
    return option;
  };
  for (const key of flags) add(key);
  for (const key of switches) options.set(key, new Option(flagOf(key)));
  if (!listing) return options;
  for (const key of listing.filters) {
    const fallback = listing.defaults?.[key];
    add(key, listing.required?.includes(key) ? 'required' : fallback ? `default: ${fallback}` : undefined).argParser(
      gather,
    );
  }
  add('limit', 'the size of a page. Every page is read');
  // The wrong kinds are taken too, so that they are refused with the reason.
  for (const key of POSITIONS) add(key, 'where to start').hideHelp(key !== listing.paging.position);
  return options;
}
