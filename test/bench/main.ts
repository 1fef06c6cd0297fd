/**
 * Usage: `npm run bench -- [SECTION]... [FILTER]...`. Each file in sections/ is a section. Filters select the cases
 * whose names contain any of them.
 */
import { readdirSync } from "node:fs";
import path from "node:path";
import type { Section } from "./utilities.js";

const sections = readdirSync(path.join(import.meta.dirname, "sections")).map((file) => path.parse(file).name);
const args = process.argv.slice(2);
const selectedSections = sections.filter((name) => args.includes(name));
const filters = args.filter((argument) => !sections.includes(argument)).map((argument) => argument.toLowerCase());
const matchesFilter = (name: string) =>
  filters.length === 0 || filters.some((argument) => name.toLowerCase().includes(argument));

for (const name of selectedSections.length > 0 ? selectedSections : sections) {
  const { title, run } = (await import(`./sections/${name}.js`)).default as Section;
  console.log(`\n## ${name}: ${title}\n`);
  try {
    await run(matchesFilter);
  } catch (error) {
    console.error(error);
    process.exitCode = 1;
  }
}
