// Class names, one on each line.

/**
 * A name's place is its class, unless every line starts with a number of its own, as in "3 cat".
 * @param {string} text
 */
export function parseLabels(text) {
  const lines = text
    .split(/[\r\n]+/)
    .map((line) => line.trim())
    .filter(Boolean);
  const numbered = lines.flatMap((line) => {
    const match = /^(\d+)[\s:,;]+(.+)$/.exec(line);
    return match ? [{ number: Number(match[1]), name: match[2] }] : [];
  });
  numbered.sort((a, b) => a.number - b.number);
  const countsUp = numbered.every(({ number }, index) => number === numbered[0].number + index);
  const isNumbered = numbered.length === lines.length && countsUp && numbered[0]?.number <= 1;
  return isNumbered ? numbered.map(({ name }) => name) : lines;
}

/**
 * @param {File} file
 * @returns {Promise<string[]>}
 */
export function readLabels(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader(); // unlike Blob.text, it heeds a byte order mark
    reader.onload = () => resolve(parseLabels(String(reader.result)));
    reader.onerror = () => reject(new Error(`cannot read ${file.name}`));
    reader.readAsText(file);
  });
}
