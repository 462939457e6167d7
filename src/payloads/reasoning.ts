const OPENING = /^\s*(?:<((?:seed:)?think(?:ing)?|thought|reasoning)>|\[(THINK)\])/;

/**
 * Removes the reasoning that some models write at the start of their text, as in `<think>…</think>`. The same tags later
 * in the text are part of the answer. If the block is never closed, the model was cut off before it answered.
 */
export function withoutReasoning(text: string): string {
  let rest = text;
  for (let found = OPENING.exec(rest); found; found = OPENING.exec(rest)) {
    const closing = found[1] ? `</${found[1]}>` : `[/${found[2]}]`;
    const end = rest.indexOf(closing);
    rest = end < 0 ? '' : rest.slice(end + closing.length).trimStart();
  }
  return rest === text ? afterUnopenedBlock(text) : rest;
}

const CLOSING_LINE = '\n</think>\n';

/** Some chat templates put the opening tag in the prompt, so the reply has only the closing one, on a line of its own. */
function afterUnopenedBlock(text: string): string {
  const end = text.indexOf(CLOSING_LINE);
  return end < 0 || text.lastIndexOf('<think>', end) >= 0 ? text : text.slice(end + CLOSING_LINE.length).trimStart();
}
