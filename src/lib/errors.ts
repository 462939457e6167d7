/** A reason that evalcol cannot run, worded for the person who can fix it. Printed without a stack. */
export class SetupError extends Error {
  override readonly name: string = 'SetupError';
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The error's name and message, as shown for an error in the user's own code. */
export function describeError(error: unknown): string {
  return error instanceof Error ? `${error.name}: ${error.message}` : String(error);
}

/** Returns ` at …`, the innermost place outside Node and its packages where an error was thrown, or else nothing. */
export function originOf(error: unknown): string {
  // The stack begins with the message, which must not be mistaken for a frame.
  const frames =
    error instanceof Error && error.stack?.startsWith(`${error}\n`) ? error.stack.slice(`${error}`.length) : '';
  const own = frames.split('\n').find((line) => /^\s+at .*:\d+:\d+\)?$/.test(line) && !/node:|node_modules/.test(line));
  return own ? ` ${own.trim()}` : '';
}

/** Code from a plug-in broke its contract. The message is ours, so it holds no text from a trace. */
export class ContractError extends Error {}

/** Describes an error for the log. The message of someone else's error is left out, because it may quote a trace. */
export function describeForLog(error: unknown): string {
  if (error instanceof ContractError) return error.message;
  return error instanceof Error ? error.name + originOf(error) : 'an error';
}

/** Describes an error in the user's own code for the terminal, with its message and where it was thrown. */
export function describeForUser(error: unknown): string {
  return error instanceof ContractError ? error.message : describeError(error) + originOf(error);
}

/** The `code` of a system error, such as `ENOENT`. */
export function codeOf(error: unknown): unknown {
  return error instanceof Error && 'code' in error ? error.code : undefined;
}

const READ_ERRORS: Readonly<Record<string, string>> = {
  ENOENT: 'there is no such file',
  EISDIR: 'it is a directory',
  ERR_ENCODING_INVALID_ENCODED_DATA: 'it is not UTF-8 text. Save it as UTF-8',
};

/** Says why a text file could not be read. */
export function describeReadError(error: unknown): string {
  return READ_ERRORS[String(codeOf(error))] ?? messageOf(error);
}
