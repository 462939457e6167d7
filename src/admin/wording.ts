import { formatDuration } from '../component/settings.js';
import type { ServiceSettings } from '../config/service-settings.js';
import type { Flag } from '../model/row.js';
import { describeCatalogue } from '../pricing/catalogue-file.js';
import type { OpenTraceReport } from '../service/query/partition-api.js';

export const FLAG_MEANINGS: Readonly<Record<Flag, string>> = {
  max_age: 'it was still open at service.assembly.max_age',
  span_limit: 'spans were refused at service.limits.max_spans_per_trace or max_trace_size',
  refused: 'a request with its spans, or one that may have had some, was refused and has not come again',
  damaged: 'some spans could not be read back from disk',
  missing_parent: "a span's parent has not arrived and may still be running, so no check can pass yet",
  spans_expired: 'spans came late, when the earlier ones were no longer kept (service.assembly.max_kept_size)',
  revision_limit: 'spans kept coming late, and further ones change no score (service.assembly.max_revisions)',
  missing_root: 'its root span never came',
  incomplete: 'spans are missing, so a check may fail it but cannot pass it',
  no_content: 'it has neither input nor output. Content capture is probably off in the instrumentation',
  unread_content: 'its input or output seems to be under an attribute that evalcol does not know',
  missing_output: 'the model replied, but no span records what it said',
  uncertain_output: "its output may be an SDK's wrapper, or only a part of the answer, so a check on it cannot pass",
  truncated: 'the SDK dropped attributes, or cut a value short',
  missing_tool_calls: 'a model called a tool, but no span says which tool',
  missing_steps: 'it has no graph steps',
  missing_usage: 'part of what a model call is billed by was not recorded, so the cost is incomplete',
  get unpriced_model() {
    return `a model, tier or tool has no price in ${describeCatalogue()}, so the cost is incomplete. Add it under "prices"`;
  },
  interrupted: 'the run paused to wait for a person',
  unreadable: 'evalcol could not read it. Please report this',
  judge_call: "it is a call of one of evalcol's own judges",
  not_llm: 'it has no GenAI span',
};

const ENDINGS: Readonly<Record<string, string>> = {
  quiet: 'its root span had arrived, and no span came for service.assembly.quiet',
  rootless_quiet: 'it had no root, and no span came for service.assembly.rootless_quiet',
  tool_quiet: 'it had no root and was waiting for a tool, and no span came for service.assembly.tool_quiet',
  max_age: 'it reached service.assembly.max_age',
  crashes: 'its late spans kept crashing evalcol, and were set aside',
  shutdown: 'evalcol was shutting down',
  revision: 'its revision was due: late spans had reopened it, or its wait for a parent span was over',
};

export const whyClosed = (ending: string) => `It closed because ${ENDINGS[ending] ?? ending}.`;

export function whyOpen({ wait, age, quietFor }: OpenTraceReport, settings: ServiceSettings['assembly']): string {
  if (wait === 'late' || wait === 'revision')
    return 'It was scored, and more has arrived since. Unless that is a resend, its scores are about to be revised.';
  const setting = wait === 'undecided' ? 'rootless_quiet' : wait;
  const seconds = (ms: number) => formatDuration(Math.max(0, Math.ceil(ms / 1000)) * 1000);
  const left = seconds(Math.min(settings[setting] - quietFor, settings.max_age - age));
  const rootless = settings.root_when ? 'No span has matched service.assembly.root_when' : 'Its root span has not come';
  const state = {
    quiet: 'Its root span has arrived, and more spans may follow',
    undecided: rootless,
    rootless_quiet: rootless,
    tool_quiet: `${rootless}, and its last model call asked for a tool`,
  }[wait];
  const unless = wait === 'undecided' ? ', or its last model call asked for a tool' : '';
  return `${state}. It closes in ${left} (service.assembly.${setting}), unless another span comes${unless}.`;
}
