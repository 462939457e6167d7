// This file is loaded before evalcol. It sets the date of that process alone: first to START_DATE, and then to each date
// that the test sends over IPC.

const realNow = Date.now;
let offset = Number(process.env.START_DATE) - realNow();

Date.now = () => realNow() + offset;
globalThis.Date = new Proxy(Date, {
  construct: (RealDate, given) => new RealDate(...(given.length > 0 ? given : [Date.now()])),
});

process.on('message', (date) => {
  offset = date - realNow();
  process.send('moved');
});
process.channel.unref();
