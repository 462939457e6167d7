import type { Command } from 'commander';

export function setupCommands(program: Command): void {
  program
    .command('init')
    .description('write a commented starter config')
    .argument('[file]', 'where to write it (default: evalcol.yaml)')
    .option('--force', 'replace the file if it exists')
    .action(async (file, options) => (await import('../init.js')).init(file, options));
  program
    .command('schema')
    .description("print the config's JSON Schema, for editors")
    .option(
      '-c, --config <file>',
      "include the types of this config's plug-ins (default: ./evalcol.yaml, if it exists)",
    )
    .action(async ({ config }) => {
      const registry = await (await import('../config-file.js')).findRegistry(config);
      const { configJsonSchema } = await import('../../config/json-schema.js');
      process.stdout.write(`${JSON.stringify(configJsonSchema(registry), null, 2)}\n`);
    });
}
