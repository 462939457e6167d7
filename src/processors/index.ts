import type { ProcessorDefinition } from '../component/processor.js';
import { actionCorrectness } from '../evaluators/action-correctness.js';
import { cost } from '../evaluators/cost.js';
import { expression } from '../evaluators/expression.js';
import { graphTrajectoryMatch } from '../evaluators/graph-trajectory-match.js';
import { injection } from '../evaluators/injection.js';
import { jsonSchema } from '../evaluators/json-schema.js';
import { grounding } from '../evaluators/judged/grounding.js';
import { llmJudge } from '../evaluators/judged/llm-judge.js';
import { safety } from '../evaluators/judged/safety.js';
import { graphTrajectoryJudge, trajectoryJudge } from '../evaluators/judged/trajectory-judges.js';
import { latency } from '../evaluators/latency.js';
import { moduleEvaluator } from '../evaluators/module.js';
import { noErrors } from '../evaluators/no-errors.js';
import { pii } from '../evaluators/pii.js';
import { processEvaluator } from '../evaluators/process.js';
import { stateCheck } from '../evaluators/state/state-check.js';
import { stateDiff } from '../evaluators/state/state-diff.js';
import { taskCompletion } from '../evaluators/task-completion.js';
import { textMatch } from '../evaluators/text-match.js';
import { toolCall } from '../evaluators/tool-call.js';
import { toolRules } from '../evaluators/tool-rules.js';
import { trajectoryMatch } from '../evaluators/trajectory/index.js';
import { alert } from './alert.js';
import { budget } from './budget.js';
import { filter } from './filter.js';
import { defineNormalize } from './normalize.js';
import { redact } from './redact/index.js';
import { references } from './references/index.js';

export const processors: readonly ProcessorDefinition[] = [
  defineNormalize(),
  references,
  filter,
  redact,
  budget,
  alert,
  noErrors,
  pii,
  cost,
  latency,
  taskCompletion,
  toolCall,
  actionCorrectness,
  injection,
  textMatch,
  jsonSchema,
  toolRules,
  expression,
  trajectoryMatch,
  graphTrajectoryMatch,
  stateDiff,
  stateCheck,
  moduleEvaluator,
  processEvaluator,
  llmJudge,
  trajectoryJudge,
  graphTrajectoryJudge,
  grounding,
  safety,
];
