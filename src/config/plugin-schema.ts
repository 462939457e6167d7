import { types } from 'node:util';
import { z } from 'zod';
import { FACT_SCHEMAS } from '../normalize/checked-convention.js';

// A plug-in may be plain JavaScript, so its shape is checked when it loads. A mistake then names the config's line, and
// does not surface later as a crash or a wrong score.

const method = z
  .custom<object>((value) => typeof value === 'function', 'expected a function')
  .refine((value) => !types.isAsyncFunction(value), 'this must not be async');
const type = z.string('expected a name').regex(/^[a-z][a-z\d_-]*$/, 'expected a lower-case name, such as my_check');
const keyPattern = z
  .instanceof(RegExp, { error: 'expected a regular expression' })
  .refine(
    ({ global, sticky }) => !global && !sticky,
    'remove the g and y flags, which make a pattern remember its place',
  );
const component = {
  type,
  config: z.instanceof(z.ZodObject, { error: 'expected z.strictObject({ … }), with the z that evalcol exports' }),
  create: method,
};

/** A definition is copied before it is checked, because an evaluator's is a function with properties. */
const listOf = (shape: z.ZodRawShape) =>
  z
    .array(
      z.preprocess((each) => Object.create(Object(each)), z.object(shape)),
      'expected a list',
    )
    .optional();

export const pluginSchema = z
  .strictObject({
    receivers: listOf(component),
    processors: listOf(component),
    exporters: listOf(component),
    judges: listOf({ type, request: method, read: method }),
    conventions: listOf({
      type,
      detect: keyPattern,
      contentKeys: keyPattern.optional(),
      read: z.strictObject(Object.fromEntries(Object.keys(FACT_SCHEMAS).map((fact) => [fact, method.optional()]))),
    }),
    formats: listOf({
      type,
      read: method,
      parse: method.optional(),
      matches: method.optional(),
      extensions: z.array(z.string().min(1)).optional(),
    }),
  })
  .refine((plugin) => Object.values(plugin).some((list) => list?.length), 'it has no definitions');
