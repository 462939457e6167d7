import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import { count, plural } from '../format.js';

// A trace can hold megabytes of text and thousands of spans, so the page lays out only what the reader asks for.

const CHARACTERS_AT_FIRST = 1500;

/** Shows text from a trace. The text is untrusted, so it is never rendered as markup, Markdown or a link. */
export function TraceText({ text, isCode = false }: { text: string; isCode?: boolean }) {
  const [isWhole, setWhole] = useState(false);
  return (
    <>
      <p class={isCode ? 'text code' : 'text'}>
        {isWhole || text.length <= CHARACTERS_AT_FIRST ? text : `${text.slice(0, CHARACTERS_AT_FIRST)}…`}
      </p>
      {text.length > CHARACTERS_AT_FIRST && (
        <button type="button" class="more" onClick={() => setWhole(!isWhole)}>
          {isWhole ? 'Show less' : `Show all ${plural(text.length, 'character')}`}
        </button>
      )}
    </>
  );
}

interface ShowMoreListProps<Item> {
  readonly items: readonly Item[];
  readonly step: number;
  readonly children: (item: Item) => ComponentChildren;
}

export function ShowMoreList<Item>({ items, step, children }: ShowMoreListProps<Item>) {
  const [shown, setShown] = useState(step);
  return (
    <>
      {items.slice(0, shown).map(children)}
      {items.length > shown && (
        <button type="button" class="more" onClick={() => setShown(shown * 2)}>
          Show more ({count(items.length - shown)} left)
        </button>
      )}
    </>
  );
}

/** A collapsed section whose content is rendered only while it is open. */
export function Disclosure({ summary, children }: { summary: ComponentChildren; children: ComponentChildren }) {
  const [isOpen, setOpen] = useState(false);
  return (
    <details onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>{summary}</summary>
      {isOpen && <div>{children}</div>}
    </details>
  );
}
