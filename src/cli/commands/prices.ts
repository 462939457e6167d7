import type { Command } from 'commander';
import { CONFIG_OPTION, exitWith } from './options.js';

export function priceCommands(program: Command): void {
  const prices = program.command('prices').description("show a model's rates, or refresh the price catalogue");
  prices
    .command('show', { isDefault: true })
    .description("show the catalogue's date, or a model's rates and where they come from (exit 1 if it has none)")
    .argument('[model]', "the model's name, as it appears on spans")
    .option('--provider <name>', 'who serves it, as on spans, such as aws.bedrock or openrouter')
    .option(...CONFIG_OPTION)
    .option('--json', 'print the result as JSON')
    .action(async (model, options) => exitWith((await import('../prices.js')).showPrices(model, options)));
  prices
    .command('update')
    .description('replace the bundled price catalogue with a newer one')
    .argument('[source]', "a file or a URL (default: the catalogue's published file)")
    .option('--force', 'use it even if it seems older than the catalogue in use')
    .option('--json', 'print the result as JSON')
    .action(async (source, options) => (await import('../prices-update.js')).updatePrices(source, options));
}
