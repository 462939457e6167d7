import { type Command, Option } from 'commander';
import type { Query } from '../../http/api.js';
import type { Fields } from '../../lib/json.js';
import type { Listing } from '../../platforms/paging.js';
import { CONNECTION_OPTION } from '../commands/options.js';

/** The arguments and flags that follow a verb on the command line. */
export interface VerbInput {
  /** The positional arguments, in order. */
  readonly ids: readonly [string, string, string];
  /** The `<json>` argument. */
  readonly body: Fields;
  /** The flags, keyed by the names of the platform's query parameters. */
  readonly query: Query;
}

export interface Verb<Client> {
  /** Such as `queues get <id>`. */
  readonly usage: string;
  readonly summary: string;
  /** Set for a verb that lists records. The listing's filters become flags. */
  readonly listing?: Listing;
  readonly flags?: readonly string[];
  readonly switches?: readonly string[];
  run(client: Client, given: VerbInput): AsyncIterable<Fields> | Promise<unknown>;
}

export interface ConnectionFlags {
  readonly config?: string | undefined;
  readonly exporter?: string | undefined;
}

export interface Platform<Client> {
  readonly name: string;
  readonly summary: string;
  /** The help text of each noun, such as `queues`. */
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
    if (verb.listing)
      command.option('-o, --out <file>', 'write JSONL to this file, only if complete (default: stdout)');
    const hasBody = words.includes('<json>');
    if (hasBody) command.addHelpText('after', '\n<json> is an object, or a JSON or YAML file that holds one.');
    command
      .option(...CONNECTION_OPTION)
      .option('--exporter <id>', 'the exporter whose credentials to use, if the config has several')
      .action(async () => {
        const { readBody, printResult } = await import('./io.js');
        const flags = command.opts();
        const given: VerbInput = {
          ids: command.args as unknown as VerbInput['ids'],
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
    const help = listing.required?.includes(key) ? 'required' : fallback ? `default: ${fallback}` : undefined;
    add(key, help).argParser(gather);
  }
  add('limit', 'the page size. All pages are read');
  // Paging flags that this listing does not use are hidden but still parsed, so that the error can say why.
  for (const key of POSITIONS) add(key, 'the position to start from').hideHelp(key !== listing.paging.position);
  return options;
}
