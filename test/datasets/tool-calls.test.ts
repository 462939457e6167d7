import { expect, test } from 'vitest';
import { readRow } from '../../src/datasets/row.js';

const rowWith = (call) => readRow({ input: 'Close it.', output: 'Done.', tool_calls: [call] });
const given = { user: 'U-7' };

test.each([
  { name: 'close', input_parameters: given },
  { tool: 'close', tool_input: given },
  { name: 'close', args: [], kwargs: given },
  { function_name: 'close', params: given },
  { action: 'close', action_input: JSON.stringify(given) },
  { Name: 'close', Arguments: given },
  { ToolName: 'close', toolArgs: given },
  { tool: { name: 'close' }, parameters: given },
])('the call %j has its name and arguments', (call) => {
  expect(rowWith(call)).toMatchObject({ tool_calls: [{ name: 'close', arguments: given }], flags: ['missing_steps'] });
});

test('a call has no arguments only if it has no object under an unknown key', () => {
  expect(rowWith({ name: 'close', output: { ok: true } }).tool_calls).toMatchObject([
    { arguments: {}, result: { ok: true } },
  ]);
  expect(rowWith({ name: 'close', slots: given }).tool_calls).toMatchObject([{ arguments: null }]);
});

test('a call whose name cannot be read flags the row', () => {
  expect(rowWith({ verb: 'close', arguments: given }).flags).toContain('missing_tool_calls');
});
