// Headless Chromium, from PATH.
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";

const NAMES = ["chromium", "chromium-browser", "google-chrome"];

export function launchChromium() {
  const candidates = NAMES.flatMap((name) => process.env.PATH.split(delimiter).map((dir) => join(dir, name)));
  const executablePath = candidates.find(existsSync);
  if (!executablePath) throw new Error(`These tests need one of ${NAMES.join(", ")} on PATH.`);
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}
