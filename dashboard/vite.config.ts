import { defineConfig } from 'vite';

export default defineConfig({
  // URLs are relative so that the page works behind a proxy's path prefix.
  base: './',
  logLevel: 'warn',
  build: {
    outDir: '../dist/dashboard',
    emptyOutDir: true,
    // The content security policy refuses data: URLs.
    assetsInlineLimit: 0,
    modulePreload: false,
    reportCompressedSize: false,
    license: { fileName: 'LICENSES.md' },
  },
});
