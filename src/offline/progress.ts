/** One long piece of work, as a progress bar shows it. */
export interface Task {
  advance(amount: number): void;
  end(): void;
}

export type StartTask = (label: string, total: number, unit: 'bytes' | 'rows') => Task;
