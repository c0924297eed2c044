import js from "@eslint/js";
import globals from "globals";
import typescript from "typescript-eslint";

export default [
  { ignores: ["**/dist", "**/wire.ts", "**/page/libraries.js"] },
  js.configs.recommended,
  ...typescript.configs.recommended.map((config) => ({ ...config, files: ["**/*.ts"] })),
  { languageOptions: { globals: globals.browser } },
  { files: ["e2e/**", "clients/**", "examples/**"], languageOptions: { globals: globals.node } },
];
