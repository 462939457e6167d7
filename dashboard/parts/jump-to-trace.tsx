import { useEffect, useRef } from 'preact/hooks';
import { navigate, traceLink } from '../route.js';

/** Finds the id in a pasted traceparent, URL or log line, or written as a UUID. */
function traceIdIn(text: string): string | undefined {
  const id = /(?<![\da-f])(?:[\da-f]{32}|[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})(?![\da-f])/.exec(text.toLowerCase());
  return id?.[0].replaceAll('-', '');
}

export function JumpToTrace() {
  const field = useRef<HTMLInputElement>(null);

  useEffect(() => {
    function focusOnSlash(event: KeyboardEvent) {
      if (event.key !== '/' || event.target instanceof HTMLInputElement) return;
      event.preventDefault();
      field.current?.focus();
    }
    addEventListener('keydown', focusOnSlash);
    return () => removeEventListener('keydown', focusOnSlash);
  }, []);

  function jump(event: Event) {
    event.preventDefault();
    const input = field.current;
    if (!input) return;
    const id = traceIdIn(input.value);
    input.setCustomValidity(id ? '' : 'A trace id is 32 hexadecimal digits.');
    input.reportValidity();
    if (!id) return;
    input.value = '';
    navigate(traceLink(id));
  }

  return (
    <form class="jump" onSubmit={jump}>
      <input
        ref={field}
        aria-label="Go to a trace id"
        aria-keyshortcuts="/"
        placeholder="Go to a trace id"
        autocomplete="off"
        spellcheck={false}
        onInput={(event) => event.currentTarget.setCustomValidity('')}
      />
      <kbd>/</kbd>
    </form>
  );
}
