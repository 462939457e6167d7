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

/** An error's name and where it was thrown. The message is left out, because someone else's error may quote a trace. */
export function describeOrigin(error: unknown): string {
  if (!(error instanceof Error)) return 'an error';
  const frames = error.stack?.startsWith(`${error}\n`) ? error.stack.slice(`${error}\n`.length) : '';
  const [, frame] = /^\s+(at .*:\d+:\d+\)?)$/m.exec(frames) ?? [];
  return frame ? `${error.name} ${frame}` : error.name;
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
