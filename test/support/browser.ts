import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { chromium } from 'playwright-core';
import { expect, onTestFinished } from 'vitest';

function chromiumPath() {
  const onPath = process.env.PATH.split(delimiter).map((directory) => join(directory, 'chromium'));
  const path = process.env.CHROMIUM ?? onPath.find(existsSync);
  if (!path) throw new Error('These tests need `chromium` on the PATH, or its path in CHROMIUM.');
  return path;
}

/** Launches a browser that can reach only loopback. */
export const launchBrowser = () =>
  chromium.launch({
    executablePath: chromiumPath(),
    args: [
      '--disable-gpu',
      '--disable-quic',
      '--disable-sync',
      '--disable-component-update',
      '--disable-background-networking',
      '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
    ],
  });

/** Opens a page, and fails the test on a script error, a CSP violation or a request outside `base`. */
export async function openPage(browser, base, hash = '', options = {}) {
  const page = await browser.newPage(options);
  const problems = [];
  page.on('pageerror', (error) => problems.push(error.message));
  page.on('console', (message) => /Content.Security.Policy/i.test(message.text()) && problems.push(message.text()));
  page.on('request', (request) => request.url().startsWith(`${base}/`) || problems.push(request.url()));
  onTestFinished(async () => {
    await page.close();
    expect(problems).toEqual([]);
  });
  await page.goto(`${base}/${hash}`);
  return page;
}

/** Polls `read` until the chained assertion holds. */
export const eventually = (read) => expect.poll(read, { timeout: 30_000 });

/** Polls an element's visible text, with its whitespace collapsed. */
export const textOf = (locator) => eventually(async () => (await locator.innerText()).replace(/\s+/g, ' '));
