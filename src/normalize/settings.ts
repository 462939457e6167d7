import { z } from 'zod';
import { names, section } from '../component/settings.js';

const keys = (what: string) => names.optional().describe(`The attribute, or attributes, holding ${what}.`);

const fieldKeys = section({
  input: keys("the user's message"),
  output: keys('the final answer'),
  context: keys('retrieved documents'),
  session_id: keys('the session id'),
  user_id: keys('the user id'),
  environment: keys('the environment'),
  case_id: keys("the test case's id"),
  model: keys('the name of the model'),
  provider: keys("the model's provider"),
  input_tokens: keys('input tokens'),
  output_tokens: keys('output tokens'),
  cache_read_tokens: keys('tokens read from the cache'),
  cache_write_tokens: keys('tokens written to the cache'),
  reasoning_tokens: keys('reasoning tokens'),
  tool_name: keys("a tool's name"),
  tool_arguments: keys("a tool's arguments"),
  tool_result: keys("a tool's result"),
});

const source = z.strictObject({
  scope: z.string().optional().describe('Only spans from the instrumentation scope with exactly this name.'),
  service: z.string().optional().describe('Only spans from this `service.name`.'),
  provider: z.string().optional().describe('Only spans whose provider starts with this, in any letter case.'),
  input_includes_cache: z.boolean().describe('Whether the input token count of these spans includes cached tokens.'),
});

export const normalizeSettings = z.strictObject({
  fields: fieldKeys,
  model_aliases: z
    .record(z.string(), z.string().min(1))
    .default({})
    .transform((aliases) => new Map(Object.entries(aliases)))
    .describe('Maps a model name on spans, such as a deployment or an ARN, to the real model.'),
  sources: z.array(source).default([]).describe('Which spans count cached tokens as input. The first match applies.'),
  ignore_errors: names
    .prefault([
      ...['GraphInterrupt', 'NodeInterrupt', 'ParentCommand', 'ApprovalRequired', 'CallDeferred', 'ToolInterruptError'],
      ...['InterruptException', 'WaitingForEvent', 'HumanFeedbackPending', 'BreakpointException', 'ToolDenied'],
    ])
    .describe('Exception types that are control flow, not failures. A module prefix is ignored.'),
});

export type NormalizeSettings = z.output<typeof normalizeSettings>;
export type FieldKeys = NormalizeSettings['fields'];
