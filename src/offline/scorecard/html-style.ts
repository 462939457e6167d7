/** An element's verdict class sets `--tone`, which colours everything inside that element. */
export const STYLE = `
:root { color-scheme: light dark; --page: #f6f7f9; --card: #fff; --ink: #1a2029; --quiet: #5b6573; --line: #e1e4ea;
  --good: #14753c; --bad: #c0262d; --unsure: #946000; --tone: var(--quiet) }
@media screen and (prefers-color-scheme: dark) {
  :root { --page: #0f1217; --card: #181c23; --ink: #e7eaef; --quiet: #9aa4b2; --line: #2b313c;
    --good: #56cf86; --bad: #ff8585; --unsure: #e9b949 }
}
.passed { --tone: var(--good) } .failed { --tone: var(--bad) } .inconclusive { --tone: var(--unsure) }
* { box-sizing: border-box; margin: 0 }
body { max-width: 66rem; margin: auto; padding: 2.5rem 1.5rem; background: var(--page); color: var(--ink);
  font: 15px/1.5 system-ui, -apple-system, "Segoe UI", Roboto, Helvetica, Arial, sans-serif; overflow-wrap: anywhere;
  print-color-adjust: exact }
h1 { margin: .1rem 0 1.4rem; font-size: 1.75rem; line-height: 1.25; letter-spacing: -.015em }
h2 { margin: 2.2rem 0 .7rem; font-size: 1.1rem }
ul { padding-left: 1.15rem }
a { color: inherit; text-decoration-color: var(--line); text-underline-offset: .25em }
a:hover { text-decoration-color: currentColor }
small, .quiet { color: var(--quiet) } small { font-size: .78rem; font-weight: 400 }
.sentence::first-letter, .tiles p::first-letter { text-transform: uppercase }
.card { padding: 1rem 1.2rem; border: 1px solid var(--line); border-radius: 10px; background: var(--card) }
.flush { padding: 0 }
.banner { margin-bottom: 1rem; padding: 1.1rem 1.3rem; border: 1px solid color-mix(in srgb, var(--tone) 35%, transparent);
  border-radius: 10px; background: color-mix(in srgb, var(--tone) 8%, var(--card)) }
.banner h2 { margin: 0; color: var(--tone); font-size: 1.3rem } .banner ul { margin-top: .4rem }
.tiles { display: grid; grid-template-columns: repeat(auto-fit, minmax(10rem, 1fr)); gap: 1rem }
.tiles h3, thead th, h5 { color: var(--quiet); font-size: .8rem; font-weight: 500 }
.tiles strong { display: block; font-size: 1.45rem; line-height: 1.4; letter-spacing: -.01em }
.tiles p { color: var(--quiet); font-size: .8rem }
table { width: 100%; border-collapse: collapse }
th, td { padding: .6rem .65rem; text-align: left } td, thead th { white-space: nowrap }
tr > :first-child { padding-left: 1.2rem } tr > :last-child { padding-right: 1.2rem }
tbody tr { height: 3.4rem; border-top: 1px solid var(--line) } tbody th, .rate { font-weight: 600 }
.number { text-align: right; font-variant-numeric: tabular-nums } .zero { color: var(--quiet) }
.spread tbody tr { height: auto }
.badge { padding: .12rem .55rem; border-radius: 1rem; background: color-mix(in srgb, var(--tone) 13%, transparent);
  color: var(--tone); font-size: .78rem; font-weight: 600; white-space: nowrap }
.chart { width: 22%; min-width: 9rem; padding: .7rem 1rem .2rem .65rem }
.bar { position: relative; height: 6px; margin: .3rem 0 .1rem; border-radius: 3px; background: var(--line) }
.bar i { position: absolute; top: 50%; translate: -50% -50% } .bar .band { translate: 0 -50% }
i { display: inline-block; vertical-align: middle }
.band { width: 1.4rem; height: 6px; border-radius: 3px; background: var(--tone); opacity: .4 }
.dot { width: 10px; height: 10px; border-radius: 50%; background: var(--tone) }
.mark { width: 2px; height: 16px; background: var(--ink) }
.legend { display: flex; justify-content: flex-end; gap: 1.2rem; margin-top: .5rem; font-size: .8rem }
.evaluator { margin-bottom: 1rem } .evaluator h3 { font-size: 1.05rem } h3 .badge { margin-left: .3rem; vertical-align: 1px }
dl { display: grid; grid-template-columns: 7.5rem 1fr; gap: .15rem 1rem; margin-top: .7rem; font-size: .88rem }
dt { color: var(--quiet) }
article { margin-top: 1rem; padding-top: .9rem; border-top: 1px solid var(--line); break-inside: avoid }
code { color: var(--quiet); font: 500 .8rem ui-monospace, Menlo, Consolas, monospace }
.reason { font-weight: 500; white-space: pre-wrap }
.pair { display: grid; grid-template-columns: 1fr 1fr; gap: .5rem 1rem; margin-top: .5rem }
.pair div { display: grid; grid-template-rows: auto 1fr; gap: .15rem }
blockquote { max-height: 12rem; padding: .55rem .75rem; overflow: auto; border-radius: 6px; background: var(--page);
  font-size: .88rem; white-space: pre-wrap }
details { margin-top: .9rem } details > p { margin-top: .9rem } summary { cursor: pointer; font-size: .88rem; font-weight: 500 }
footer { margin-top: 2.5rem; font-size: .82rem } footer dl { font-size: inherit }
@media (max-width: 52rem) {
  body { padding: 1.5rem 1rem } h1 { font-size: 1.4rem } .banner h2 { font-size: 1.15rem }
  .card:not(.flush), .banner { padding: .85rem 1rem } .tiles { gap: .7rem } .tiles strong { font-size: 1.2rem }
  thead { display: none } table, tbody { display: block }
  tbody tr { display: grid; grid-template-columns: 1.25fr repeat(4, 1fr); align-items: center; gap: .35rem .3rem; height: auto; padding: .85rem 1rem }
  tbody tr:first-child { border: 0 } tbody tr > :is(th, td):nth-child(n) { width: auto; min-width: 0; padding: 0; text-align: left }
  tbody th { grid-column: span 3 } .verdict { grid-column: span 2; justify-self: end } .chart { grid-column: span 4 }
  .spread tbody tr { grid-template-columns: repeat(3, 1fr) }
  [data-label]::before { content: attr(data-label); display: block; color: var(--quiet); font-size: .72rem }
  .pair { grid-template-columns: 1fr } dl { grid-template-columns: 5.5rem 1fr }
}
@media print { body { padding: 0; background: none } blockquote { max-height: none } h2, h3 { break-after: avoid } }
`;
