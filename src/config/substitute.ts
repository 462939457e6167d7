const REFERENCE = /\$(\$?)\{([^}]*)(\}?)/g;
const VARIABLE = /^env:([A-Za-z_]\w*)(?::-(.*))?$/s;

/** Expands `${env:NAME}` and `${env:NAME:-default}`. A variable's value is not expanded again. `$${` escapes `${`. */
export function substitute(template: string, environment: NodeJS.ProcessEnv) {
  const problems: string[] = [];
  let substituted = false;
  const text = template.replace(REFERENCE, (whole, escaped: string, inside: string, closing: string) => {
    if (escaped) return whole.slice(1);
    substituted = true;
    const [, name, fallback] = (closing && VARIABLE.exec(inside)) || [];
    if (name === undefined) {
      problems.push('a reference is written ${env:NAME} or ${env:NAME:-default}. For a plain "${", write "$${"');
      return whole;
    }
    const value = fallback === undefined ? environment[name] : environment[name] || fallback;
    if (value === undefined)
      problems.push(`the environment variable ${name} is not set. Set it, or give a default: \${env:${name}:-value}`);
    return value ?? '';
  });
  return { text, problems, substituted };
}
