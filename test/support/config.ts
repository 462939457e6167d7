import { formatFinding, parseConfig } from '../../src/index.js';
import { EXAMPLE_FILES } from './files.js';

/** Parses a config that is given as an object, and throws if it has errors. */
export function configOf(settings, options = {}) {
  const { config, findings } = parseConfig(JSON.stringify(settings), 'test.yaml', { environment: {}, ...options });
  if (!config) throw new Error(findings.map(formatFinding).join('\n'));
  return config;
}

/** Returns the errors in a config, each as `path: message`. */
export function mistakesIn(settings, options = {}) {
  const { findings } = parseConfig(JSON.stringify(settings), 'test.yaml', { environment: {}, ...options });
  return findings.filter(({ severity }) => severity === 'error').map(({ path, message }) => `${path}: ${message}`);
}

/** Returns the errors in a partial config, after adding the judge, processor and variables that the docs assume. */
export function mistakesInExample(example) {
  const whole = {
    judges: { main: { provider: 'mock' } },
    ...example,
    processors: { no_errors: {}, ...example.processors },
  };
  const environment = {
    OTLP_TOKEN: 'x',
    ADMIN_TOKEN: 'x',
    DATABASE_URL: 'postgres://localhost/shop',
    OPENAI_API_KEY: 'x',
    LANGFUSE_PUBLIC_KEY: 'x',
    LANGFUSE_SECRET_KEY: 'x',
    LANGSMITH_API_KEY: 'x',
    ANTHROPIC_API_KEY: 'x',
    SLACK_WEBHOOK_URL: 'https://hooks.example.com/x',
  };
  return mistakesIn(whole, { environment, directory: EXAMPLE_FILES });
}
