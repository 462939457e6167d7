import type { ComponentChildren } from 'preact';

export type Tone = 'good' | 'bad' | 'unsure' | 'accent' | 'neutral';

interface Parent {
  readonly children?: ComponentChildren;
}

export function Section({ title, aside, children }: Parent & { title: string; aside?: ComponentChildren }) {
  return (
    <section aria-label={title}>
      <header>
        <h2>{title}</h2>
        <small>{aside}</small>
      </header>
      {children}
    </section>
  );
}

export function Tile({ title, value, children }: Parent & { title: string; value: string }) {
  return (
    <section class="card tile" aria-label={title}>
      <h2>{title}</h2>
      <strong>{value}</strong>
      <small>{children}</small>
    </section>
  );
}

export function Badge({ tone = 'neutral', children }: Parent & { tone?: Tone }) {
  return <span class={`badge ${tone}`}>{children}</span>;
}

export function Banner({ tone, title, children }: Parent & { tone: Tone; title: string }) {
  return (
    <div class={`banner ${tone}`} role={tone === 'bad' ? 'alert' : 'status'}>
      <strong>{title}</strong> {children}
    </div>
  );
}

export function EmptyState({ children }: Parent) {
  return <p class="card nothing">{children}</p>;
}

/** A bar over part of a track. `from` and `share` are fractions of the track. */
export function Bar({ from = 0, share, tone }: { from?: number; share: number; tone: Tone }) {
  const start = Math.min(Math.max(from, 0), 1);
  return (
    <span class={`track ${tone}`}>
      <i style={{ left: `${start * 100}%`, width: `${Math.min(share || 0, 1 - start) * 100}%` }} />
    </span>
  );
}

/** A list of names and values. Entries with no value are left out. */
export function Facts({ facts }: { facts: readonly (readonly [name: string, value: ComponentChildren])[] }) {
  return (
    <dl>
      {facts
        .filter(([, value]) => value)
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}
