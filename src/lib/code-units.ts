/** Returns the text after `edit` has changed its UTF-16 code units in place. With many edits, `replace` is far slower. */
export function withEditedUnits(text: string, edit: (units: Uint16Array) => void): string {
  const bytes = Buffer.from(text, 'utf16le');
  edit(new Uint16Array(bytes.buffer, bytes.byteOffset, text.length));
  return bytes.toString('utf16le');
}
