const OPENING = /^\s*(?:<((?:seed:)?think(?:ing)?|thought|reasoning)>|\[(THINK)\]|◁think▷|(<\|channel\|>analysis))/i;

/** What ends the analysis channel of gpt-oss, when a server passes on its raw text. */
const FINAL_CHANNEL = '<|channel|>final<|message|>';

/**
 * Removes the reasoning that some models write at the start of their text, as in `<think>…</think>`. The same tags later
 * in the text are part of the answer.
 */
export function withoutReasoning(text: string): string {
  let rest = text;
  for (let found = OPENING.exec(rest); found; found = OPENING.exec(rest)) {
    const [opening, tag, bracketed, channel] = found;
    const closing = tag ? `</${tag}>` : bracketed ? `[/${bracketed}]` : channel ? FINAL_CHANNEL : '◁/think▷';
    const end = rest.indexOf(closing);
    // A block that is never closed was cut off before the answer, unless its tag only starts a sentence.
    if (end < 0) return rest[opening.length] === ' ' ? rest : '';
    rest = rest.slice(end + closing.length).trimStart();
  }
  return rest === text ? afterUnopenedBlock(text) : rest;
}

const CLOSING = '</think>';

/**
 * Some chat templates put the opening tag in the prompt, so the reply has only the closing one. It follows a whole
 * sentence or line, and an answer that quotes the tag has it in code or in JSON, or with its opening tag.
 */
function afterUnopenedBlock(text: string): string {
  const end = text.indexOf(CLOSING);
  if (end <= 0 || !'.!?\n'.includes(text.charAt(end - 1))) return text;
  return /^\s*[[{]|```|<think>/.test(text.slice(0, end)) ? text : text.slice(end + CLOSING.length).trimStart();
}
