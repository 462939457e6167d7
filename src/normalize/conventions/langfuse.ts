import { asFields, isFields } from '../../lib/json.js';
import { type ReportedUsage, readUsage } from '../../payloads/usage.js';
import type { Convention, SpanData } from '../convention.js';
import { COMMON_ROLES, fieldsUnder, roleFrom, text, textList, value } from '../readers.js';

const type = roleFrom('langfuse.observation.type', { ...COMMON_ROLES, generation: 'llm' });
const usageDetails = value('langfuse.observation.usage_details');
const wholeMetadata = value('langfuse.observation.metadata', 'langfuse.trace.metadata');
const metadataFields = fieldsUnder('langfuse.observation.metadata.', 'langfuse.trace.metadata.');

/** Langfuse's usage format has buckets that do not overlap, so `input` excludes tokens in any other bucket. */
function usage(data: SpanData): ReportedUsage | undefined {
  const details = usageDetails(data);
  const found = readUsage(details);
  if (!found || !isFields(details) || !('input' in details)) return found;
  const { input = 0, output = 0, total } = found;
  if (total === input + output) return found;

  const otherBuckets = (side: string) =>
    Object.entries(details)
      .filter(([name]) => name.startsWith(`${side}_`) && !/cache|reasoning|ephemeral|cost/.test(name))
      .reduce((sum, [, count]) => sum + (typeof count === 'number' ? count : 0), 0);
  const { inputAudio = 0, cachedAudio = 0 } = found.extras ?? {};
  return {
    ...found,
    ...(cachedAudio > 0 && {
      cacheRead: (found.cacheRead ?? 0) + cachedAudio,
      extras: { ...found.extras, inputAudio: inputAudio + cachedAudio },
    }),
    input: input + otherBuckets('input'),
    output: found.output === undefined ? undefined : output + otherBuckets('output'),
    cacheOutsideInput: true,
    reasoningOutsideOutput: true,
  };
}

/** The Langfuse SDKs. */
export const langfuse: Convention = {
  detect: /^langfuse\./,
  contentKeys: /^langfuse\.(observation|trace)\.(input|output|metadata)$/,
  read: {
    role(data) {
      // "span" is Langfuse's default type, so any other convention's role for the span is more specific.
      const role = type(data);
      return role === 'chain' ? undefined : role;
    },
    input: value('langfuse.observation.input', 'langfuse.trace.input'),
    output: value('langfuse.observation.output', 'langfuse.trace.output'),
    usage,
    model: text('langfuse.observation.model.name'),
    metadata: (data) => metadataFields(data) ?? asFields(wholeMetadata(data)),
    tags: textList('langfuse.trace.tags'),
    errorMessage: ({ attributes }) =>
      attributes.get('langfuse.observation.level') === 'ERROR'
        ? (attributes.text('langfuse.observation.status_message') ?? 'level ERROR')
        : undefined,
  },
};
