import type { RE2JS } from 're2js';
import { z } from 'zod';
import { messageOf } from './errors.js';
import { onDemand } from './libraries.js';

// Users' patterns run on text that anyone can send, so they use RE2, which matches in linear time.

export const re2 = onDemand<typeof import('re2js')>('re2js');

export function compilePattern(source: string): RE2JS {
  try {
    return re2().RE2JS.compile(source);
  } catch (error) {
    const isUnsupported = /\(\?<?[=!]|\\[1-9]/.test(source);
    throw new Error(
      isUnsupported
        ? 'patterns use RE2 syntax, which has no lookarounds or back-references'
        : `not a valid pattern: ${messageOf(error).replace('error parsing regexp: ', '').replace(/: `.*/s, '')}`,
    );
  }
}

export const pattern = z
  .string()
  .min(1)
  .meta({ title: 'RE2 pattern' })
  .transform((source, context) => {
    try {
      return compilePattern(source);
    } catch (error) {
      context.addIssue({ code: 'custom', message: messageOf(error) });
      return z.NEVER;
    }
  });

const caseless = new WeakMap<RE2JS, RE2JS>();

export function withIgnoredCase(compiled: RE2JS): RE2JS {
  const found = caseless.get(compiled) ?? re2().RE2JS.compile(compiled.pattern(), re2().RE2JS.CASE_INSENSITIVE);
  caseless.set(compiled, found);
  return found;
}
