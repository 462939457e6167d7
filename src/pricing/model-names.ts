/** What follows a colon is the model, unless it is one of OpenRouter's variants. */
const ROUTE = /^[\w.-]+(?:\/|:(?=[a-z])(?!(?:free|online|nitro|floor|thinking|extended|exacto)$))/;
const REGION = /^(?:us|eu|apac|au|ca|jp|us-gov|global)\./;
const BEDROCK_VENDOR = /^(?:anthropic|amazon|meta|mistral|cohere|ai21|deepseek|openai|qwen|writer|google)\./;
const BEDROCK_VERSION = /-v\d+(?::\d+)?$|(?<=-\d):\d+$/;
const DATE = /[-@](?:20\d\d-?\d\d-?\d\d|latest)$/;

/**
 * Returns a model's name, then shorter forms without its route (`openai/`), region, vendor, version and date. Nothing
 * else is removed, so `gpt-4o-mini` never becomes `gpt-4o`, and a fine-tune never becomes its base model.
 */
export function nameForms(model: string): string[] {
  let name = model.trim().toLowerCase();
  const forms = [name];
  const next = (plainer: string) => {
    if (plainer !== name && plainer !== '') forms.push(plainer);
    name = plainer;
  };
  if (name.startsWith('ft:')) return forms;
  if (name.startsWith('arn:')) next(name.slice(name.lastIndexOf('/') + 1));
  while (ROUTE.test(name) && forms.length < 10) next(name.replace(ROUTE, ''));
  for (const affix of [REGION, BEDROCK_VENDOR]) next(name.replace(affix, ''));
  if (isBedrockId(forms)) next(name.replace(BEDROCK_VERSION, ''));
  next(name.replace(DATE, ''));
  return forms;
}

export function isBedrockId(forms: readonly string[]): boolean {
  return forms.some((form) => BEDROCK_VENDOR.test(form));
}

/** Returns the provider prefix of a name such as `azure/gpt-4o` or `groq:llama-3.3-70b`. */
export function routeOf(model: string): string | undefined {
  return ROUTE.exec(model.trim().toLowerCase())?.[0].slice(0, -1);
}

/** Whether a call went to a `:free` model of OpenRouter, whose response may name the model without the suffix. */
export function isFreeVariant(model: string, requestModel = ''): boolean {
  const suffix = /:free$/i;
  if (suffix.test(model)) return true;
  return suffix.test(requestModel) && nameForms(requestModel.replace(suffix, '')).at(-1) === nameForms(model).at(-1);
}
