const absent = (): never => {
  throw new Error('routes check their own input: no schema compiler is loaded');
};

/** Options for a Fastify server with no schemas. Loading the schema compilers would take a tenth of the start-up time. */
export const NO_SCHEMAS = {
  schemaController: { compilersFactory: { buildValidator: absent, buildSerializer: absent } },
};
