export { Metrics } from './admin/metrics.js';
export { defineExporter, type ExportBatch, type Exporter, type SendResult } from './component/exporter.js';
export type { Host, Logger } from './component/host.js';
export { defineProcessor } from './component/processor.js';
export { defineReceiver } from './component/receiver.js';
export {
  builtIn,
  type Config,
  type Loaded,
  type LoadOptions,
  loadConfig,
  parseConfig,
  type Registry,
} from './config/load.js';
export { type Finding, formatFinding } from './config/source.js';
export { type Snapshot, type SnapshotOptions, startSnapshot } from './databases/snapshot.js';
export { loadSuite, type Suite, type SuiteTest } from './databases/suites/suite.js';
export {
  createTestDatabase,
  dropTestDatabase,
  type TestDatabase,
  type TestDatabaseOptions,
} from './databases/suites/test-database.js';
export { type Adapter, defineAdapter } from './datasets/adapter.js';
export { actionCorrectness } from './evaluators/action-correctness.js';
export { cost } from './evaluators/cost.js';
export { defineEvaluator, defineSlowEvaluator, type Evaluator } from './evaluators/define.js';
export { expression } from './evaluators/expression.js';
export { graphTrajectoryMatch } from './evaluators/graph-trajectory-match.js';
export { injection } from './evaluators/injection.js';
export { jsonSchema } from './evaluators/json-schema.js';
export { latency } from './evaluators/latency.js';
export { noErrors } from './evaluators/no-errors.js';
export { pii } from './evaluators/pii.js';
export type { SlowWork } from './evaluators/scoring.js';
export { stateDiff } from './evaluators/state/state-diff.js';
export { taskCompletion } from './evaluators/task-completion.js';
export { textMatch } from './evaluators/text-match.js';
export { toolCall } from './evaluators/tool-call.js';
export { toolRules } from './evaluators/tool-rules.js';
export { trajectoryMatch } from './evaluators/trajectory/index.js';
export type { Result, Verdict } from './evaluators/verdict.js';
export { exporterSettings } from './exporters/settings.js';
export { ApiError, type Query } from './http/api.js';
export type { Clock } from './lib/clock.js';
export { type ChatMessage, type Flag, makeRow, type Row, type ToolCall, type Usage } from './model/row.js';
export type { Run } from './model/run.js';
export type { Alert, Score } from './model/score.js';
export type { Span } from './model/span.js';
export type { Case, Summary } from './offline/experiment/cases.js';
export { type AgentTarget, type EvaluateOptions, evaluate } from './offline/experiment/evaluate.js';
export type { Experiment } from './offline/experiment/experiment.js';
export { type Published, type PublishOptions, publish } from './offline/publish/publish.js';
export type { Scorecard } from './offline/scorecard/scorecard.js';
export { createLangfuseClient, type LangfuseClient } from './platforms/langfuse/client.js';
export { createLangSmithClient, type LangSmithClient } from './platforms/langsmith/client.js';
export { IncompleteExport } from './platforms/paging.js';
export { type Service, startService } from './service/service.js';
export type { StateDiff } from './state-diff/diff.js';
export { checkDiff, type DiffResult } from './state-diff/engine.js';
export { Inconclusive } from './state-diff/inconclusive.js';
export type { RunContext } from './user-code/agent.js';
