// Building the page. Text only ever enters it as text nodes and properties, never as markup.

const byId = (id) => document.getElementById(id);

// Children are nodes, strings, or lists of them. Those that are false or empty are left out.
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  for (const child of children.flat()) {
    if (child) node.append(child);
  }
  return node;
}

const count = (number) => number.toLocaleString('en-US');

function percent(share) {
  if (share === Infinity) return 'unbounded';
  return share < 10 ? `${(100 * share).toFixed(1)}%` : `${count(Math.round(share))}×`;
}

const MOST_TABLE_ROWS = 1000;

// Only the items that are shown are turned into cells.
function table(headings, items, cellsOf) {
  const rest = items.length - MOST_TABLE_ROWS;
  return element(
      'div', {className: 'scroll'},
      element(
          'table', {}, element('tr', {}, headings.map((heading) => element('th', {}, heading))),
          items.slice(0, MOST_TABLE_ROWS).map((item) => element('tr', {}, cellsOf(item)))),
      rest > 0 && element('p', {className: 'faint'}, `${count(rest)} more; narrow the filters.`));
}

function entryOf(map, key, create) {
  if (!map.has(key)) map.set(key, create());
  return map.get(key);
}
