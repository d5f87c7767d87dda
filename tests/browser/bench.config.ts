import { defineConfig } from "@playwright/test";
import tests from "./playwright.config.ts";

/** For `bench/dashboard`. */
export default defineConfig(tests, { testDir: "bench", reporter: "dot" });
