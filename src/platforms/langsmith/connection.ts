import { z } from 'zod';
import { orVariable } from '../../component/parse-context.js';
import { extraHeaders, headerSecret, httpUrl } from '../../http/settings.js';

/** Falls back to the variable `LANGSMITH_<name>`, then to its older name `LANGCHAIN_<name>`. */
export function orLangSmithVariable<Schema extends z.ZodType>(schema: Schema, name: string) {
  return orVariable(schema, `LANGSMITH_${name}`, `LANGCHAIN_${name}`);
}

/** Ids made from span ids have no version bits, so a strict UUID check would refuse them. */
export const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i;

export const langSmithConnection = {
  endpoint: orLangSmithVariable(httpUrl.prefault('https://api.smith.langchain.com'), 'ENDPOINT').describe(
    'If unset: `LANGSMITH_ENDPOINT`, else `https://api.smith.langchain.com`. Self-hosted: `https://<host>/api/v1`.',
  ),
  api_key: orLangSmithVariable(headerSecret, 'API_KEY').describe('If unset: `LANGSMITH_API_KEY`.'),
  workspace_id: orLangSmithVariable(
    z.string().trim().regex(UUID, "expected the workspace's UUID").meta({ title: 'UUID' }).optional(),
    'WORKSPACE_ID',
  ).describe('For a key that spans workspaces. If unset: `LANGSMITH_WORKSPACE_ID`.'),
  agents_endpoint: httpUrl
    .optional()
    .describe("For agent connections only. If unset: the cloud's `api.host.langchain.com`, or the host of `endpoint`."),
  headers: extraHeaders.describe('Added to each request, for a gateway in front of the server.'),
};

export type LangSmithConnection = z.output<z.ZodObject<typeof langSmithConnection>>;
