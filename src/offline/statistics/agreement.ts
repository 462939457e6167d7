/** A confusion matrix. The positive class is a human pass, so `fp` counts what the judge passed and people failed. */
export interface Confusion {
  tp: number;
  fp: number;
  tn: number;
  fn: number;
}

export interface Agreement extends Readonly<Confusion> {
  /** This is 0 when there are no pairs, which a report must show as unknown. */
  readonly accuracy: number;
  readonly sensitivity: number | null;
  readonly specificity: number | null;
  readonly kappa: number | null;
}

export function cellOf(judge: boolean, person: boolean): keyof Confusion {
  if (judge) return person ? 'tp' : 'fp';
  return person ? 'fn' : 'tn';
}

export function agreementOf({ tp, fp, tn, fn }: Confusion): Agreement {
  const share = (part: number, whole: number) => (whole === 0 ? null : part / whole);
  const pairs = tp + fp + tn + fn;
  // Cohen's kappa is computed in integers with one division, so that rounding cannot put it just under a threshold.
  const byChance = (tp + fp) * (tp + fn) + (tn + fn) * (tn + fp);
  const kappa = pairs === 0 ? null : (share((tp + tn) * pairs - byChance, pairs * pairs - byChance) ?? 1);
  const accuracy = share(tp + tn, pairs) ?? 0;
  return { tp, fp, tn, fn, accuracy, sensitivity: share(tp, tp + fn), specificity: share(tn, tn + fp), kappa };
}
