import type { ComponentChildren } from 'preact';
import { clock } from '../format.js';
import { saveToken } from '../request.js';
import type { Live } from '../use-live.js';
import { Banner } from './layout.js';

function TokenForm({ wasRefused, onSaved }: { wasRefused: boolean; onSaved: () => void }) {
  function submit(event: Event & { currentTarget: HTMLFormElement }) {
    event.preventDefault();
    saveToken(String(new FormData(event.currentTarget).get('token')).trim());
    onSaved();
  }
  return (
    <form class="card notice" method="post" onSubmit={submit}>
      <h1>This evalcol needs a token</h1>
      <p>
        It is <code>service.admin.token</code> in the config. This tab keeps it until you close it.
      </p>
      <div class="controls">
        {/* The pattern allows only the characters that an HTTP header can carry. */}
        <input name="token" type="password" aria-label="Token" pattern="[ -~]+" autocomplete="off" required />
        <button type="submit">Continue</button>
      </div>
      {wasRefused && <Banner tone="bad" title="That token was refused." />}
    </form>
  );
}

/** Shows a page's content, or else a token form, an error or a loading notice. */
export function LiveView<Data>({ live, children }: { live: Live<Data>; children: (data: Data) => ComponentChildren }) {
  const { last, problem, isLoading, retry } = live;
  if (problem?.kind === 'unauthorized') return <TokenForm wasRefused={problem.hadToken} onSaved={retry} />;
  if (problem?.kind === 'not_found')
    return (
      <div class="card notice">
        <h1>Not found</h1>
        <p class="sentence">{problem.message}</p>
        <small>This page keeps asking, and fills in if it turns up.</small>
      </div>
    );
  return (
    <>
      {problem && (
        <Banner tone="bad" title={problem.kind === 'failed' ? problem.message : 'Cannot reach evalcol.'}>
          {last && `This is how things stood at ${clock(last.at)}. `}Trying again…
        </Banner>
      )}
      <div class={problem ? 'view stale' : 'view'} aria-busy={isLoading && !problem}>
        {last ? children(last.data) : !problem && <p class="nothing">Loading…</p>}
      </div>
    </>
  );
}
