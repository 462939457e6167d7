import { z } from 'zod';
import { duration, period, section, size, wait } from '../component/settings.js';
import { extraHeaders, headerSecret, httpUrl } from '../http/settings.js';

const PROVIDERS = ['openai', 'azure', 'anthropic', 'gemini', 'bedrock', 'openai_compatible', 'ollama', 'mock'] as const;

/** One entry under `judges`. */
export const judgeSettings = z
  .strictObject({
    provider: z
      .enum(PROVIDERS)
      .describe('`openai_compatible` is for vLLM, LM Studio, llama.cpp and gateways. `mock` calls nobody.'),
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
      .describe('Without one, `bedrock` signs with the AWS credential chain. No other variable is read.'),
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
        'How the reply is held to its shape. If unset: `tool` for Bedrock and for Claude 4.0 and older, else `schema`.',
      ),
    max_tokens: z.int().positive().default(1024).describe('The longest reply, reasoning included.'),
    temperature: z.number().nonnegative().optional().describe('Sent only if set, since some models refuse it.'),
    max_input: z
      .int()
      .min(1000)
      .default(48_000)
      .describe('Characters of a row in one prompt. The longest values are cut in the middle.'),
    timeout: wait.prefault('60s').describe('For one request.'),
    max_retries: z.int().nonnegative().default(4).describe('After a passing fault: a timeout, a 429 or a 5xx.'),
    concurrency: z.int().positive().max(1000).default(4).describe('Requests at once, over all of its evaluators.'),
    rate_limit: z
      .strictObject({
        requests: z.number().positive().describe('The most requests in each period, evenly spaced.'),
        per: period.prefault('1m').describe('That period.'),
      })
      .optional(),
    max_age: period.prefault('1h').describe('A row that has waited this long is skipped. It does not apply to `eval`.'),
    cache: duration
      .prefault('1d')
      .describe('How long an identical request is answered without a call. `0s` turns that off.'),
    cap: z
      .strictObject({
        limit_usd: z.number().nonnegative().describe('The most that this judge may spend.'),
        window: period.optional().describe('In each such period of UTC. If unset, ever.'),
        pace: z.boolean().default(false).describe('Spend no faster than the window passes.'),
      })
      .refine(({ pace, window }) => !pace || window !== undefined, { path: ['pace'], message: 'pacing needs a window' })
      .optional(),
    queue: section({
      max_size: size
        .prefault('1GiB')
        .describe('Disk for the rows that wait, for each evaluator. Beyond it, rows are skipped and counted.'),
    }),
  })
  .superRefine(({ provider, model, endpoint, api_key, region, api_version }, context) => {
    const refuse = (setting: string, message: string) => context.addIssue({ code: 'custom', path: [setting], message });
    if (!model && provider !== 'mock') refuse('model', 'is required');
    if (!endpoint && ['azure', 'openai_compatible'].includes(provider))
      refuse('endpoint', `is required for ${provider}`);
    if (!endpoint && !api_key && ['openai', 'anthropic', 'gemini'].includes(provider))
      refuse('api_key', `is required. Write \${env:${provider.toUpperCase()}_API_KEY} to take it from the environment`);
    if (provider === 'bedrock' && !region && !(endpoint && api_key)) refuse('region', 'is required for bedrock');
    if (api_version && provider !== 'azure') refuse('api_version', 'is only for azure');
  })
  .transform(({ model = 'mock', ...rest }) => ({ model, ...rest }));

export type JudgeSettings = z.output<typeof judgeSettings>;
