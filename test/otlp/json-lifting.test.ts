import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseExactly } from '../../src/lib/exact-json.js';
import { toOtlpJson } from '../../src/otlp/encode.js';
import { parseJsonRequest, readJsonRequest } from '../../src/otlp/json.js';
import { captures, garbled, misshapen } from '../support/faults/mutate.js';
import { dice, scaled } from '../support/faults/scale.js';
import { toDocument } from '../support/otlp.js';
import { spanId, traceId } from '../support/spans.js';

// Attributes are lifted out of a body before it is parsed. The result must equal that of parsing the whole body.

function outcomeOf(read) {
  try {
    const request = read();
    const unclosed = request.spans.map(({ attributes }) => attributes.keys.map((_, at) => attributes.isUnclosed(at)));
    return JSON.stringify([toOtlpJson(request), unclosed, request.rejected, request.message]);
  } catch (error) {
    return error instanceof SyntaxError || /not valid JSON/.test(error.message) ? 'not JSON' : error.message;
  }
}

function expectSameAsParsedWhole(body, signal = 'traces') {
  const text = new TextDecoder().decode(body) || '{}';
  const outcome = outcomeOf(() => parseJsonRequest(body, signal));
  expect(outcome).toBe(outcomeOf(() => readJsonRequest(parseExactly(text), signal)));
  return outcome;
}

const bodyWith = (...lists) => {
  const spans = lists.map(
    (list, index) => `{"traceId":"${traceId(1)}","spanId":"${spanId(index + 1)}","attributes":${list}}`,
  );
  return Buffer.from(`{"resourceSpans":[{"scopeSpans":[{"spans":[${spans}]}]}]}`);
};

test('attributes come out the same however they are written, well or badly', () => {
  const pieces = String.raw`a bcd é 語 😀 { } [ ] , \" \\ \/ \n \u007b \u007D \ud83d \"attributes\":[`.split(' ');
  const piece = fc.oneof(
    { weight: 200, arbitrary: fc.constantFrom(...pieces) },
    fc.constantFrom('"', '\\', '\\x', '\\u12', '\n', '\0'),
  );
  const text = fc.array(piece, { maxLength: 6 }).map((parts) => `"${parts.join('')}"`);
  const { list } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      { weight: 8, arbitrary: text.map((each) => `{"stringValue":${each}}`) },
      fc.constantFrom('{"intValue":7}', '{"intValue":9007199254740993}', '{"boolValue":true}', '{}', 'null'),
      fc.constantFrom('{"stringValue":1}', '{"stringValue":"a","stringValue":"{"}', '{ "stringValue": "a" }', '{]'),
      fc.array(tie('value'), { maxLength: 2 }).map((values) => `{"arrayValue":{"values":[${values}]}}`),
      tie('list').map((pairs) => `{"kvlistValue":{"values":${pairs}}}`),
      tie('list').map((pairs) => `{"attributes":${pairs}}`),
    ),
    pair: fc.oneof(
      { weight: 20, arbitrary: fc.tuple(tie('key'), tie('value')).map(([k, v]) => `{"key":${k},"value":${v}}`) },
      fc.constantFrom('{"key":"a"}', '{"value":{},"key":"a"}', '{"key":"a","value":{},"key":"b"}', '0', ''),
    ),
    key: fc.oneof({ weight: 6, arbitrary: fc.constantFrom('"a"', '"b.c.d"', '""', '"語"') }, text),
    list: fc.array(tie('pair'), { maxLength: 3 }).map((pairs) => `[${pairs}]`),
  }));
  const outcomes = new Set();
  fc.assert(
    fc.property(list, list, (...lists) => void outcomes.add(expectSameAsParsedWhole(bodyWith(...lists)))),
    { numRuns: scaled(2000, 200_000) },
  );
  expect([outcomes.has('not JSON'), outcomes.size > 500]).toEqual([true, true]);
});

test('recorded requests come out the same, whole or damaged', () => {
  const recorded = captures.flatMap(({ payloads }) => payloads);
  const textOf = (sent) => JSON.stringify(toDocument(sent));
  for (const sent of recorded) expect(expectSameAsParsedWhole(Buffer.from(textOf(sent)), sent.signal)).toMatch(/^\[/);
  for (let round = 0; round < scaled(300, 20_000); round++) {
    const draws = dice('lifting', round);
    const sent = draws.pick(recorded);
    const body = draws.below(3) ? garbled(Buffer.from(textOf(sent)), draws) : misshapen(textOf(sent), draws);
    expectSameAsParsedWhole(body, sent.signal);
  }
});

test('a syntax error after lifted attributes is reported at its position in the original body', () => {
  const whole = bodyWith(`[{"key":"a","value":{"stringValue":"${'x'.repeat(500)}"}}]`);
  const body = Buffer.concat([whole, Buffer.from('!')]);
  expect(() => parseJsonRequest(body, 'traces')).toThrow(`at position ${whole.length})`);
});
