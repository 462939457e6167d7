import type { ProviderDefinition } from '../provider.js';
import { anthropic } from './anthropic.js';
import { bedrock } from './bedrock.js';
import { gemini } from './gemini.js';
import { mock } from './mock.js';
import { azure, openAi, openAiCompatible } from './openai.js';

export const providers: readonly ProviderDefinition[] = [
  { type: 'openai', ...openAi },
  { type: 'azure', ...azure },
  { type: 'anthropic', ...anthropic },
  { type: 'gemini', ...gemini },
  { type: 'bedrock', ...bedrock },
  { type: 'openai_compatible', ...openAiCompatible('') },
  { type: 'ollama', ...openAiCompatible('http://localhost:11434') },
  { type: 'mock', ...mock },
];
