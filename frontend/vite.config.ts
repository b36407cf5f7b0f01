import { existsSync, readdirSync } from "node:fs";
import { defineConfig } from "vite";

// Each folder of src that has an index is an island, which a page loads by the folder's name.
const islands = readdirSync("src").flatMap((name) =>
  [`src/${name}/index.ts`, `src/${name}/index.tsx`].filter(existsSync).map((path) => [name, path]),
);

export default defineConfig({
  // Chunks find each other by relative address, wherever the server mounts them.
  base: "./",
  worker: { format: "es" },
  build: {
    outDir: "../src/headwater/server/static/bundle",
    emptyOutDir: true,
    manifest: "manifest.json",
    license: { fileName: "licences.md" },
    // The content security policy allows no data: addresses for fonts or scripts.
    assetsInlineLimit: 0,
    modulePreload: { polyfill: false },
    reportCompressedSize: false,
    chunkSizeWarningLimit: 1500,
    rolldownOptions: { input: Object.fromEntries(islands), checks: { moduleLevelDirective: false } },
  },
});
