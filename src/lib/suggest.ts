import { distance } from 'fastest-levenshtein';

/** Returns a "Did you mean…?" for a mistyped name. If no valid name is close, lists them all after `label`. */
export function suggest(wrong: string, valid: readonly string[], label: string): string {
  const typed = wrong.toLowerCase();
  const gap = (name: string) =>
    typed.length > 2 && name.length > 2 && (name.startsWith(typed) || typed.startsWith(name))
      ? 1.5
      : distance(typed, name.toLowerCase());
  const [closest] = valid.toSorted((a, b) => gap(a) - gap(b));
  if (closest !== undefined && gap(closest) <= Math.max(2, typed.length / 3)) return `Did you mean "${closest}"?`;
  return `${label}: ${valid.join(', ') || 'none'}.`;
}
