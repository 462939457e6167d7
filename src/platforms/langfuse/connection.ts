import type { z } from 'zod';
import { orVariable } from '../../component/parse-context.js';
import { extraHeaders, headerSecret, httpUrl } from '../../http/settings.js';

export const langfuseConnection = {
  endpoint: orVariable(
    httpUrl.prefault('https://cloud.langfuse.com'),
    'LANGFUSE_BASE_URL',
    'LANGFUSE_BASEURL',
    'LANGFUSE_HOST',
  ).describe(
    'If unset: `LANGFUSE_BASE_URL`, `LANGFUSE_BASEURL` or `LANGFUSE_HOST`, else `https://cloud.langfuse.com`.',
  ),
  public_key: orVariable(headerSecret, 'LANGFUSE_PUBLIC_KEY').describe('If unset: `LANGFUSE_PUBLIC_KEY`.'),
  secret_key: orVariable(headerSecret, 'LANGFUSE_SECRET_KEY').describe('If unset: `LANGFUSE_SECRET_KEY`.'),
  headers: extraHeaders.describe('Added to each request, for a gateway in front of the server.'),
};

export type LangfuseConnection = z.output<z.ZodObject<typeof langfuseConnection>>;
