import { z } from 'zod';
import { duration, period, section, size, wait } from '../component/settings.js';
import { extraHeaders, headerSecret, httpUrl } from '../http/settings.js';
import type { Provider, ProviderDefinition } from './provider.js';

const commonSettings = z.strictObject({
  model: z
    .string()
    .trim()
    .min(1)
    .optional()
    .describe("Required, except for `mock`. For `azure`, the deployment's name."),
  endpoint: httpUrl
    .optional()
    .describe("The base URL. If unset, the provider's own; `azure` and `openai_compatible` have none."),
  api_key: headerSecret
    .optional()
    .describe(
      'Without one, `bedrock` signs with the AWS credential chain. evalcol reads no other environment variable.',
    ),
  region: z
    .string()
    .regex(/^[a-z\d-]+$/, 'expected a region, such as us-east-1')
    .optional()
    .describe('Required for `bedrock`.'),
  api_version: z.string().optional().describe("For `azure`'s older, per-deployment API."),
  headers: extraHeaders.describe('Added to each request.'),
  structured_output: z
    .enum(['schema', 'tool', 'none'])
    .optional()
    .describe(
      "How the model is made to reply in the verdict's JSON format. If unset: `tool` for Bedrock and for Claude 4.0 and older, else `schema`.",
    ),
  max_tokens: z.int().positive().default(1024).describe('The most tokens in a reply, reasoning included.'),
  temperature: z.number().nonnegative().optional().describe('Sent only if set, since some models refuse it.'),
  max_input: z
    .int()
    .min(1000)
    .default(48_000)
    .describe('The most characters of a row in one prompt. The longest values are cut in the middle.'),
  timeout: wait.prefault('60s').describe('The time limit for one request.'),
  max_retries: z.int().nonnegative().default(4).describe('Retries after a transient error: a timeout, a 429 or a 5xx.'),
  concurrency: z
    .int()
    .positive()
    .max(1000)
    .default(4)
    .describe('The most requests in flight, across all evaluators that use this judge.'),
  rate_limit: z
    .strictObject({
      requests: z.number().positive().describe('The most requests in each period, evenly spaced.'),
      per: period.prefault('1m').describe('The length of that period.'),
    })
    .optional(),
  max_age: period.prefault('1h').describe('A row that has waited this long is skipped. It does not apply to `eval`.'),
  cache: duration
    .prefault('1d')
    .describe(
      'How long an identical request is answered without a call. `0s` turns that off, except when a row is revised.',
    ),
  cap: z
    .strictObject({
      limit_usd: z.number().nonnegative().describe('The most that this judge may spend.'),
      window: period
        .optional()
        .describe('The limit applies to each period of this length, in UTC. If unset, it never resets.'),
      pace: z.boolean().default(false).describe('Spreads the spending evenly over the window.'),
    })
    .refine(({ pace, window }) => !pace || window !== undefined, { path: ['pace'], message: 'pacing needs a window' })
    .optional(),
  queue: section({
    max_size: size
      .prefault('1GiB')
      .describe('Disk space for waiting rows, for each evaluator. Beyond it, rows are skipped and counted.'),
  }),
});

/** The schema of one entry under `judges`, given the providers that it can name. */
export function judgeSettingsFor(providers: readonly ProviderDefinition[]): z.ZodType<JudgeSettings> {
  const provider = z
    .enum(providers.map(({ type }) => type))
    .describe('`openai_compatible` is for vLLM, LM Studio, llama.cpp and gateways. `mock` makes no requests.');
  return z
    .strictObject({ provider, ...commonSettings.shape })
    .superRefine(({ provider, model, endpoint, api_key, region, api_version }, context) => {
      const refuse = (setting: string, message: string) =>
        context.addIssue({ code: 'custom', path: [setting], message });
      if (!model && provider !== 'mock') refuse('model', 'is required');
      if (!endpoint && ['azure', 'openai_compatible'].includes(provider))
        refuse('endpoint', `is required for ${provider}`);
      if (!endpoint && !api_key && ['openai', 'anthropic', 'gemini'].includes(provider))
        refuse(
          'api_key',
          `is required. Write \${env:${provider.toUpperCase()}_API_KEY} to take it from the environment`,
        );
      if (provider === 'bedrock' && !region && !(endpoint && api_key)) refuse('region', 'is required for bedrock');
      if (api_version && provider !== 'azure') refuse('api_version', 'is only for azure');
    })
    .transform(({ model = 'mock', ...rest }) => {
      return { model, ...rest, api: providers.find(({ type }) => type === rest.provider) as Provider };
    });
}

export interface JudgeSettings extends z.output<typeof commonSettings> {
  readonly provider: string;
  readonly model: string;
  /** The implementation that `provider` names. */
  readonly api: Provider;
}
