// Usage: score.mjs REVISION RESULTS
//
// Counts the server scenarios that passed. The suite's own total counts checks, and many of
// those pass against a port where nothing listens.

import { existsSync, readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";

const [revision, results] = process.argv.slice(2);
const suite = join(import.meta.dirname, "node_modules/@modelcontextprotocol/conformance");
const requirements = parse(readFileSync(join(suite, `requirements/${revision}.yaml`), "utf8"));
const unscored = requirements.not_scored
  .filter(({ leg, scenario }) => leg === "server" && !scenario.startsWith("tasks-"))
  .map(({ scenario }) => scenario);

function checksOf(scenario) {
  const named = new RegExp(`^server-${scenario}-\\d{4}-\\d\\d-\\d\\dT`);
  const directory = readdirSync(results).find((name) => named.test(name));
  const file = directory && join(results, directory, "checks.json");
  return file && existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : [];
}

function passed(scenario) {
  const checks = checksOf(scenario);
  const faults = checks
    .filter(({ status }) => status === "FAILURE" || status === "WARNING")
    .map((check) => `${check.status} ${check.id}: ${check.errorMessage ?? check.description}`);
  if (!checks.some(({ status }) => status === "SUCCESS")) faults.push("no check succeeded");
  for (const fault of faults) console.log(`  ${scenario}: ${fault}`);
  if (faults.length > 0) process.exitCode = 1;
  return faults.length === 0;
}

const score = (scenarios) => `${scenarios.filter(passed).length} of ${scenarios.length}`;
console.log(`${revision}: ${score(requirements.server)} required, ${score(unscored)} unscored`);
