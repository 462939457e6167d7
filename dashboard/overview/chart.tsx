import { useEffect, useRef, useState } from 'preact/hooks';
import uPlot from 'uplot';
import type { Series } from '../../src/admin/api.js';
import { clock } from '../format.js';

/** A canvas cannot use CSS variables, so each is read as the chart is drawn. */
const colour = (plot: uPlot, name: string) => getComputedStyle(plot.root).getPropertyValue(`--${name}`);
const paint = (name: string) => (plot: uPlot) => colour(plot, name);

const HEIGHT = 124;
const AXIS: uPlot.Axis = { stroke: paint('quiet'), font: '11px Helvetica, Arial, sans-serif', ticks: { show: false } };
const compact = new Intl.NumberFormat('en-US', { notation: 'compact' });

/** The options that differ between kinds of chart. */
type ChartKind = Pick<uPlot.Options, 'hooks'> & { series: uPlot.Series[]; scale: uPlot.Scale; axis: uPlot.Axis };

/** A bar chart of one series. */
export const COUNTS: ChartKind = {
  series: [
    { fill: paint('accent'), width: 0, points: { show: false }, paths: uPlot.paths.bars?.({ size: [0.75, 24] }) },
  ],
  scale: { range: (_plot, _min, max) => [0, Math.max((max ?? 0) * 1.1, 2)] },
  axis: {
    space: 28,
    incrs: [...Array(10).keys()].flatMap((power) => [1, 2, 5].map((digit) => digit * 10 ** power)),
    values: (_plot, ticks) => ticks.map((tick) => compact.format(tick)),
  },
};

/** Draws a rectangle per bucket, because a band between two lines would vanish where a bucket has no neighbour. */
function drawIntervals(plot: uPlot): void {
  const [times, , lows, highs] = plot.data;
  const width = plot.bbox.width / times.length;
  plot.ctx.save();
  plot.ctx.fillStyle = colour(plot, 'accent');
  plot.ctx.globalAlpha = 0.16;
  for (const [bucket, time] of times.entries()) {
    const [low, high] = [lows?.[bucket], highs?.[bucket]];
    if (typeof low !== 'number' || typeof high !== 'number') continue;
    const top = plot.valToPos(high, 'y', true);
    plot.ctx.fillRect(plot.valToPos(time, 'x', true) - width / 2, top, width, plot.valToPos(low, 'y', true) - top);
  }
  plot.ctx.restore();
}

/** A line chart of four series: the rate, the low and high ends of its interval, and the threshold. */
export const RATES: ChartKind = {
  series: [
    { stroke: paint('accent'), width: 1.5, points: { show: true, size: 4, fill: paint('accent') } },
    { show: false },
    { show: false },
    { stroke: paint('quiet'), dash: [4, 4], points: { show: false } },
  ],
  scale: { range: [0, 1] },
  axis: { splits: [0, 0.5, 1], values: (_plot, ticks) => ticks.map((tick) => `${tick * 100}%`) },
  hooks: { drawAxes: [drawIntervals] },
};

function optionsFor(
  { series, scale, axis, hooks }: ChartKind,
  onHover: (bucket: number | null) => void,
): uPlot.Options {
  const withHalfBucket: uPlot.Range.Function = ({ data: [times] }, first, last) => {
    const margin = (last - first) / Math.max(times.length - 1, 1) / 2;
    return [first - margin, last + margin];
  };
  const hoursAndMinutes = (_plot: uPlot, ticks: number[]) =>
    ticks.map((tick) => new Date(tick).toLocaleTimeString('en-GB', { timeStyle: 'short' }));
  return {
    width: 0,
    height: HEIGHT,
    ms: 1,
    padding: [8, 12, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false }, points: { show: false } },
    series: [{}, ...series],
    scales: { x: { range: withHalfBucket }, y: scale },
    axes: [
      {
        ...AXIS,
        size: 22,
        space: 64,
        grid: { show: false },
        incrs: [1, 2, 5, 10, 15, 30, 60, 120, 240, 360, 720].map((minutes) => minutes * 60_000),
        values: hoursAndMinutes,
      },
      { ...AXIS, size: 40, grid: { stroke: paint('line'), width: 1 }, ...axis },
    ],
    hooks: { ...hooks, setCursor: [({ cursor }) => onHover(cursor.idx ?? null)] },
  };
}

interface ChartProps {
  readonly kind: ChartKind;
  readonly label: string;
  readonly times: readonly number[];
  readonly series: readonly Series[];
  /** Returns the text to show for the bucket under the pointer. */
  readonly describe: (bucket: number) => string;
}

export function Chart({ kind, label, times, series, describe }: ChartProps) {
  const frame = useRef<HTMLDivElement>(null);
  const [plot, setPlot] = useState<uPlot | null>(null);
  const [bucket, setBucket] = useState<number | null>(null);

  useEffect(() => {
    const element = frame.current;
    if (!element) return;
    const made = new uPlot({ ...optionsFor(kind, setBucket), width: element.clientWidth }, undefined, element);
    const resizing = new ResizeObserver(() => made.setSize({ width: element.clientWidth, height: HEIGHT }));
    const scheme = matchMedia('(prefers-color-scheme: dark)');
    scheme.onchange = () => made.redraw();
    resizing.observe(element);
    setPlot(made);
    return () => {
      scheme.onchange = null;
      resizing.disconnect();
      made.destroy();
    };
  }, [kind]);

  useEffect(() => plot?.setData([[...times], ...series.map((values) => [...values])]), [plot, times, series]);

  const time = bucket === null ? undefined : times[bucket];
  return (
    <div class="chart">
      <div ref={frame} role="img" aria-label={label} style={{ height: `${HEIGHT}px` }} />
      {bucket !== null && time !== undefined && (
        <small class="readout">
          {clock(time)} · {describe(bucket)}
        </small>
      )}
    </div>
  );
}
