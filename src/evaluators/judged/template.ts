import { z } from 'zod';
import { celJsonReplacer } from '../../cel/expression.js';
import { rowExpression } from '../../cel/row-expression.js';
import { readChatMessages } from '../../datasets/messages.js';
import { stringifyJson } from '../../lib/exact-json.js';
import type { Row } from '../../model/row.js';
import type { Run } from '../../model/run.js';
import { EVIDENCE_FIELDS } from '../gaps.js';
import { documents, MissingPart, transcript } from './material.js';
import type { RowText } from './prompt.js';

export type Subject = Pick<Run, 'row' | 'scores'>;

/** `{{ any CEL }}`, or `{a.plain.path}`. Other braces, such as those of a JSON example, are text. */
const PLACEHOLDER = /\{\{(?!\s*"[^"]*"\s*:)(.+?)\}\}|\{([a-z_]\w*(?:\.\w+|\[(?:\d+|"[^"]*"|'[^']*')\])*)\}/gis;

/** Placeholders that are not plain CEL: those with a more readable form than JSON, and those of AgentEvals' prompts. */
const SPECIAL_PLACEHOLDERS = new Map<string, (row: Row) => unknown>([
  ['context', documents],
  ['messages', ({ messages }) => transcript(messages)],
  ['trajectory', ({ messages, turn_start }) => transcript(messages.slice(turn_start))],
  [
    'reference_outputs',
    ({ expected }) =>
      expected?.outputs ??
      expected?.output ??
      (expected?.messages ? transcript(readChatMessages(expected.messages)) : undefined),
  ],
]);

/** The user's prompt template. Its placeholders are validated when the config is loaded. */
export const template = z
  .string()
  .min(1)
  .meta({ title: 'template' })
  .transform((source, context) => {
    const parts: (string | ((subject: Subject) => RowText))[] = [];
    const scoreNames: string[] = [];
    const fields: string[] = [];
    let from = 0;
    for (const { 0: whole, 1: expression, 2: path, index } of source.matchAll(PLACEHOLDER)) {
      const name = (expression ?? path ?? '').trim();
      const named = SPECIAL_PLACEHOLDERS.get(name);
      const { data, error } = named ? {} : rowExpression.safeParse(name);
      for (const { message } of error?.issues ?? [])
        context.addIssue({ code: 'custom', message: `in ${whole}: ${message}` });
      scoreNames.push(...(data?.scoreNames ?? []));
      fields.push(...(data?.fields ?? (name === 'trajectory' ? ['messages', 'tool_calls'] : [name])));
      parts.push(source.slice(from, index), (subject) => {
        const value = named ? named(subject.row) : data?.evaluate(subject);
        if (value == null || value === '') throw new MissingPart(name);
        return { name, text: typeof value === 'string' ? value : stringifyJson(value, celJsonReplacer) };
      });
      from = index + whole.length;
    }
    if (parts.length === 0)
      context.addIssue({
        code: 'custom',
        message: 'the judge would see nothing of the row. Add a placeholder, such as {output}',
      });
    parts.push(source.slice(from));
    return {
      source,
      scoreNames,
      reads: EVIDENCE_FIELDS.filter((field) => fields.includes(field)),
      fill: (subject: Subject) => parts.map((part) => (typeof part === 'string' ? part : part(subject))),
    };
  });
