// Class names, one on each line, by the same rules as in tools/cli/data/labels.c.

const MOST_CLASSES = 2 ** 22;
/** A first line that a model may have no class for. */
const NO_CLASS = /^(_*background_*|\?\?\?|dummy|labels?|names?|class(es)?):?$/i;

/**
 * The names by their numbers, if every line is as "3 cat" is. The numbers must start as a count
 * does, and be no part of the names, as they are in "0 stars" to "5 stars".
 * @param {string[]} lines none of them empty
 */
function byNumber(lines) {
  const matches = lines.map((line) => /^(\d+)[\s:,;]+(.+)$/.exec(line));
  const names = new Map(matches.flatMap((match) => (match ? [[Number(match[1]), match[2]]] : [])));
  if (names.size < 2 || names.size < lines.length) return undefined;
  const numbers = [...names.keys()].sort((a, b) => a - b);
  const [first, second, last] = [numbers[0], numbers[1], numbers[numbers.length - 1]];
  const repeats = [first, second].some((n) => n !== last && names.get(n) === names.get(last));
  if (first > 1 || second !== first + 1 || last >= MOST_CLASSES || repeats) return undefined;
  return Array.from({ length: last + 1 }, (_, number) => names.get(number) ?? "");
}

/**
 * @param {string} text
 * @returns {string[]} by class, with "" in each gap
 */
export function parseLabels(text) {
  const lines = text.split(/\r\n?|\n/).map((line) => line.trim());
  while (lines.at(-1) === "") lines.pop();
  return byNumber(lines.filter(Boolean)) ?? lines;
}

/**
 * Leaves out the gaps, and a first label that is no class, if that makes the count the model's.
 * @param {string[]} labels
 * @param {number} classes
 */
export function fitLabels(labels, classes) {
  const named = labels.filter(Boolean);
  const ways = [labels, named, NO_CLASS.test(named[0]) ? named.slice(1) : []];
  return ways.find((names) => names.length === classes);
}

/**
 * @param {File} file
 * @returns {Promise<string[]>}
 */
export async function readLabels(file) {
  const text = await new Promise((resolve, reject) => {
    const reader = new FileReader(); // unlike Blob.text, it heeds a byte order mark
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(new Error(`cannot read ${file.name}`));
    reader.readAsText(file);
  });
  if (text.includes("\ufffd")) throw new Error(`${file.name} is not UTF-8; save it as that`);
  return parseLabels(text);
}
