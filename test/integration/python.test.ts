import { expect, test } from 'vitest';
import { payload, request } from '../support/otlp.js';
import { evaluateFiles } from '../support/process.js';
import { refundRun } from '../support/spans.js';

const CHECKS = `
import dataclasses, os, sys, time
from neighbour import CITY

def evaluator(run, example):
    print("chatter"); os.system("echo more")
    return {"key": "correct", "score": run.outputs["answer"] == example.outputs["answer"] == CITY}

async def named(inputs, outputs, reference_outputs):
    return outputs == reference_outputs and "question" in inputs

def bridge(example, result):
    return example.expected_output == result.output and result.events[-1].type == "complete"

@dataclasses.dataclass
class Result:
    score: float
    comment: str

def steps(root_run, _example):
    took = (root_run.end_time - root_run.start_time).total_seconds()
    return Result(took, " ".join(child.name for child in root_run.child_runs if child.run_type == "tool"))

def wild(row):
    return {"raises": lambda: 1 / 0, "hangs": lambda: time.sleep(60), "exits": lambda: sys.exit(4), "nan": lambda: float("nan")}.get(row.input, lambda: True)()
`;

const others = { 'checks.py': CHECKS, 'neighbour.py': 'CITY = "Zürich"' };
const run = (names, files, settings) =>
  evaluateFiles(
    {
      processors: Object.fromEntries(
        names.map((name) => [`process/${name}`, { python: 'checks.py', function: name, ...settings }]),
      ),
    },
    files,
    { others, env: { LC_ALL: 'C' } },
  );

test('Python evaluators written for LangSmith and AgentBridge work unchanged', async () => {
  const rows = [
    { inputs: { question: 'Where?' }, outputs: { answer: 'Zürich' }, expected: { outputs: { answer: 'Zürich' } } },
  ];
  const { scores, stdout } = await run(['evaluator', 'named', 'bridge'], { 'a.jsonl': rows });
  expect(scores).toMatchObject(['correct', 'named', 'bridge'].map((name) => ({ name, value: true })));
  expect(stdout).not.toMatch(/chatter|more/);
});

test('a Python evaluator can read child runs and times, and return an object', async () => {
  const { scores } = await run(['steps'], { 'a.pb': Buffer.from(payload(request(refundRun()), 'protobuf').body) });
  expect(scores).toMatchObject([{ value: 10, comment: 'issue_refund' }]);
});

test('a Python evaluator that raises, hangs or exits fails only its row', async () => {
  const rows = ['raises', 'hangs', 'exits', 'nan', 'fine'].map((input) => ({ input }));
  const { scores } = await run(['wild'], { 'a.jsonl': rows }, { timeout: '1s' });
  expect(scores.map(({ value, comment }) => value ?? comment)).toEqual([
    'ZeroDivisionError: division by zero',
    expect.stringContaining('after 1s'),
    'the process exited with status 4',
    expect.stringContaining('ValueError'),
    true,
  ]);
});

test('the error for a misspelt function lists the functions that exist', async () => {
  const { scores } = await run(['evaluater'], { 'a.jsonl': [{ input: 'Hi' }] });
  expect(scores[0].comment).toContain('one of: evaluator, named');
});
