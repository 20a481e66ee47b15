// Usage: node ask.mjs BINDINGS URL --name PLAN --tolerance T -e NAME=FILE... -o FILE
// BINDINGS is the client.js that wasm-bindgen wrote. Each file is a matrix in CSV, with no header.

import { readFile, writeFile } from "node:fs/promises";
import { pathToFileURL } from "node:url";
import { parseArgs } from "node:util";

const { positionals, values: options } = parseArgs({
  allowPositionals: true,
  options: {
    name: { type: "string" },
    tolerance: { type: "string" },
    encrypted: { type: "string", short: "e", multiple: true },
    output: { type: "string", short: "o" },
  },
});
const [bindings, url] = positionals;
const { Client } = await import(pathToFileURL(bindings));

async function call(path, request) {
  const response = await fetch(`${url}/plans/${options.name}${path}`, request);
  if (!response.ok) throw new Error(`${response.status}: ${await response.text()}`);
  return response;
}

const bytes = async (response) => new Uint8Array(await response.arrayBuffer());

const client = new Client(await bytes(await call("")), Number(options.tolerance));
const keys = await call("/keys", { method: "POST", body: client.publicKeys() });

const operands = [];
for (const operand of options.encrypted) {
  const [name, file] = operand.split("=");
  const lines = (await readFile(file, "utf8")).trim().split("\n");
  const rows = lines.map((line) => line.split(",").map(Number));
  operands.push(client.encrypt(name, rows.flat(), [rows.length, rows[0].length]));
}

const reply = await call("/eval", {
  method: "POST",
  headers: {
    "cipherblas-keys": await keys.text(),
    "cipherblas-lengths": operands.map((operand) => operand.length).join(","),
  },
  body: new Blob(operands),
});

const { values, shape } = client.decrypt(await bytes(reply));
const [height, width] = shape;
const line = (_, row) => values.subarray(row * width, (row + 1) * width).join(",") + "\n";
await writeFile(options.output, Array.from({ length: height }, line).join(""));
