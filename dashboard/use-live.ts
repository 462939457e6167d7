import { useEffect, useState } from 'preact/hooks';
import { type Problem, request } from './request.js';

const POLL_MS = 2000;

export interface Live<Data> {
  /** The last successful reply. It is kept when the connection is lost, and while a new path is loading. */
  readonly last: { readonly path: string; readonly data: Data; readonly at: number } | null;
  readonly problem: Problem | null;
  readonly isLoading: boolean;
  readonly retry: () => void;
}

/** Polls the API while the tab is visible, one request at a time. */
export function useLive<Data>(path: string): Live<Data> {
  const [state, setState] = useState<Pick<Live<Data>, 'last' | 'problem'>>({ last: null, problem: null });
  const [attempt, setAttempt] = useState({});

  useEffect(() => {
    let isCurrent = true;
    let timer: number | undefined;
    async function poll() {
      const answer = await request<Data>(path);
      if (!isCurrent) return;
      if ('data' in answer) setState({ last: { path, data: answer.data, at: Date.now() }, problem: null });
      else {
        const { problem } = answer;
        const isTransient = problem.kind === 'unreachable' || problem.kind === 'failed';
        setState(({ last }) => ({ last: isTransient && last?.path === path ? last : null, problem }));
        if (problem.kind === 'unauthorized') return;
      }
      timer = window.setTimeout(() => document.hidden || poll(), POLL_MS);
    }
    const resume = () => document.hidden || setAttempt({});
    document.addEventListener('visibilitychange', resume);
    void poll();
    return () => {
      isCurrent = false;
      clearTimeout(timer);
      document.removeEventListener('visibilitychange', resume);
    };
  }, [path, attempt]);

  return { ...state, isLoading: state.last?.path !== path, retry: () => setAttempt({}) };
}
