import type { Spender } from '../model/budget.js';
import { conditionSetting, type Declarations, expressionSetting } from './expression.js';

const TEXTS = ['trace_id', 'session_id', 'user_id', 'service', 'environment', 'case_id', 'model', 'provider'] as const;

/** A call is charged before its trace has a row, so only these row fields are available. */
const declarations: Declarations<Spender> = {
  variables: {
    ...Object.fromEntries(TEXTS.map((name) => [name, { type: 'string', read: (spender: Spender) => spender[name] }])),
    models: { type: 'list<string>', read: ({ model }) => (model === null ? [] : [model]) },
    attributes: { type: 'map<string, dyn>', read: (spender) => spender.attributes() },
    metadata: { type: 'map<string, dyn>', read: (spender) => spender.metadata() },
  },
};

export const spenderCondition = conditionSetting(declarations);
export const spenderExpression = expressionSetting(declarations);
