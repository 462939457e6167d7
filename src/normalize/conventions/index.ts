import type { Convention } from '../convention.js';
import { byName } from './by-name.js';
import { claudeCode } from './claude-code.js';
import { codex } from './codex.js';
import { crewAi } from './crewai.js';
import { geminiCli } from './gemini-cli.js';
import { genAi } from './gen-ai.js';
import { genkit } from './genkit.js';
import { googleAdk } from './google-adk.js';
import { haystack } from './haystack.js';
import { langfuse } from './langfuse.js';
import { langSmith } from './langsmith.js';
import { langWatch } from './langwatch.js';
import { liteLlm } from './litellm.js';
import { llamaIndex } from './llamaindex.js';
import { mastra } from './mastra.js';
import { mlflow } from './mlflow.js';
import { monocle } from './monocle.js';
import { openInference } from './openinference.js';
import { openLlmetry } from './openllmetry.js';
import { pydanticAi } from './pydantic-ai.js';
import { statedCost } from './stated-cost.js';
import { strands } from './strands.js';
import { vercelAi } from './vercel-ai.js';

/** In priority order, most specific first: nearly every SDK also writes `gen_ai.*` keys, sometimes wrongly. */
export const builtInConventions: readonly Convention[] = [
  statedCost,
  googleAdk,
  claudeCode,
  codex,
  geminiCli,
  genkit,
  haystack,
  langWatch,
  mastra,
  liteLlm,
  llamaIndex,
  mlflow,
  monocle,
  openInference,
  langfuse,
  langSmith,
  vercelAi,
  pydanticAi,
  strands,
  openLlmetry,
  genAi,
  crewAi,
  byName,
];
