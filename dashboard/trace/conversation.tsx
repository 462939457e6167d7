import type { Explanation } from '../../src/admin/api.js';
import type { ChatMessage, ToolCall } from '../../src/model/row.js';
import { plural } from '../format.js';
import { Disclosure, ShowMoreList, TraceText } from '../parts/expandable.js';
import { EmptyState, Section } from '../parts/layout.js';

const MESSAGES_AT_FIRST = 50;
const CALLS_AT_FIRST = 10;

function Call({ name, input }: { name: string; input: string }) {
  return (
    <div class="call">
      <small>
        calls <b>{name}</b>
      </small>
      <TraceText text={input} isCode />
    </div>
  );
}

function Messages({ messages, calls }: { messages: readonly ChatMessage[]; calls: readonly ToolCall[] }) {
  return (
    <ShowMoreList items={messages} step={MESSAGES_AT_FIRST}>
      {({ role, content, tool_calls = [], tool_call_id, is_error }) => {
        const answered = tool_call_id ? calls.find(({ id }) => id === tool_call_id) : undefined;
        const hasFailed = Boolean(is_error || answered?.error);
        return (
          <div class={`message ${role}${hasFailed ? ' failed' : ''}`}>
            <h3>{role}</h3>
            <div>
              {role === 'tool' && (
                <small>
                  <b>{answered?.name}</b> {hasFailed ? 'failed' : 'returned'}
                </small>
              )}
              {content && <TraceText text={content} isCode={role === 'tool'} />}
              {!content && tool_calls.length === 0 && <p class="quiet">No text.</p>}
              <ShowMoreList items={tool_calls} step={CALLS_AT_FIRST}>
                {({ function: called }) => <Call name={called.name} input={called.arguments} />}
              </ShowMoreList>
            </div>
          </div>
        );
      }}
    </ShowMoreList>
  );
}

/** Falls back to the input and output, because some instrumentation records no messages. */
function messagesOf({ messages, input, output }: NonNullable<Explanation['row']>): readonly ChatMessage[] {
  if (messages?.length) return messages;
  const pair = [
    { role: 'user', content: input ?? null },
    { role: 'assistant', content: output ?? null },
  ] as const;
  return pair.filter(({ content }) => content);
}

function whyEmpty({ state, row }: Explanation): string {
  if (state === 'open') return 'The conversation is put together when the trace closes.';
  if (row?.flags?.includes('not_llm')) return 'This trace has no GenAI span, and so no conversation.';
  if (row?.flags?.includes('no_content')) return 'The agent’s instrumentation sent no prompts or answers.';
  if (row?.flags?.includes('unread_content'))
    return 'The prompts and answers are under attributes that evalcol does not know.';
  return row?.messages ? 'This trace has no messages.' : 'The text of this trace was not kept.';
}

export function Conversation({ trace }: { trace: Explanation }) {
  const row = trace.row ?? {};
  const { turn_start = 0, tool_calls = [], resumed_tool_calls = [], context = [], output } = row;
  const messages = messagesOf(row);
  const [earlier, turn] = [messages.slice(0, turn_start), messages.slice(turn_start)];
  // The answer is what gets scored, so it is shown separately if the agent changed it or a long turn hides it.
  const isAnswerShown = turn.slice(0, MESSAGES_AT_FIRST).some(({ content }) => content === output);
  return (
    <Section title="Conversation">
      {messages.length === 0 ? (
        <EmptyState>{whyEmpty(trace)}</EmptyState>
      ) : (
        <div class="card conversation">
          {earlier.length > 0 && (
            <Disclosure
              summary={
                plural(earlier.length, 'earlier message') +
                (resumed_tool_calls.length > 0
                  ? `, with ${plural(resumed_tool_calls.length, 'resumed tool call')}`
                  : '')
              }
            >
              <Messages messages={earlier} calls={resumed_tool_calls} />
            </Disclosure>
          )}
          <Messages messages={turn} calls={tool_calls} />
          {output && !isAnswerShown && (
            <div class="message assistant">
              <h3>answer</h3>
              <div>
                <TraceText text={output} />
              </div>
            </div>
          )}
          {context.length > 0 && (
            <Disclosure summary={plural(context.length, 'retrieved document')}>
              <ShowMoreList items={context} step={MESSAGES_AT_FIRST}>
                {(document) => <TraceText text={document} isCode />}
              </ShowMoreList>
            </Disclosure>
          )}
        </div>
      )}
    </Section>
  );
}
