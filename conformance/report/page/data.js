// The report's data, as ../page.cc packs it, and the filters over it.
'use strict';

// From the least to the most alarming.
const STATES = [
  {name: 'absent', label: ''},
  {name: 'passed', label: 'passed', ran: true, passed: true},
  {name: 'skipped', label: 'skipped'},
  {name: 'known', label: 'known failure', ran: true},
  {name: 'unexpected', label: 'unexpected pass', ran: true, passed: true},
  {name: 'failed', label: 'failed', ran: true},
].map((state, rank) => ({ran: false, passed: false, ...state, rank}));
const [ABSENT, PASSED, SKIPPED, KNOWN, UNEXPECTED, FAILED] = STATES;

const packed = JSON.parse(document.getElementById('data').textContent);
const texts = packed.texts;

// What cells have in common. `group` counts a column's groups from 1, and the rest are indices of
// texts. `reason` is that of a skip or a known failure.
const kinds = packed.kinds.map(
    ([state, variant, family, message, reason, command, group]) =>
        ({state: STATES[state], variant, family, message, reason, command, group}));

const columns = packed.columns.map(
    (column, index) =>
        ({...column, index, extras: new Map(column.extras.map((extras) => [extras.row, extras]))}));

// The numbers that come before a row's words. The last is the count of those.
const ROW_HEAD = 6;
const rowStarts = [];
for (let at = 0; at < packed.rows.length; at += ROW_HEAD + packed.rows[at + ROW_HEAD - 1])
  rowStarts.push(at);

const opOf = (row) => texts[packed.rows[rowStarts[row]]];
const dtypeOf = (row) => texts[packed.rows[rowStarts[row] + 1]];
const layoutOf = (row) => texts[packed.rows[rowStarts[row] + 2]];
const storageOf = (row) => texts[packed.rows[rowStarts[row] + 3]];
const nameOf = (row) => texts[packed.rows[rowStarts[row] + 4]];
// By the name of the filter that chooses among its values.
const ROW_FIELDS = {
  op: opOf,
  dtype: dtypeOf,
  layout: layoutOf,
  storage: storageOf
};

const groupKey = (column, number) => `${column.index}.${number}`;

function problemOf(row) {
  const first = rowStarts[row] + ROW_HEAD;
  return packed.rows.slice(first, first + packed.rows[first - 1]).map((i) => texts[i]).join(' ');
}

const kindOf = (column, row) => kinds[column.cells[3 * row]];
const lineOf =
    (column, row) => [problemOf(row), texts[kindOf(column, row).variant]].filter(Boolean).join(' ');
const unpackShare = (thousandths) => (thousandths < 0 ? Infinity : thousandths / 1000);
const elementShareOf = (column, row) => unpackShare(column.cells[3 * row + 1]);
const rmsShareOf = (column, row) => unpackShare(column.cells[3 * row + 2]);
const worstShareOf = (column, row) =>
    Math.max(elementShareOf(column, row), rmsShareOf(column, row));

function goalsOf(column) {
  const goals = [];
  for (let at = 0; at < column.goals.length; at += 4) {
    const [op, what, passed, failed] = column.goals.slice(at, at + 4);
    goals.push({op: texts[op], what: texts[what], passed, failed});
  }
  return goals;
}

const searchTerms = (text) => text.toLowerCase().split(/\s+/).filter(Boolean);
const lowerTexts = texts.map((text) => text.toLowerCase());

// A term has no space, so it is in a line if it is in one of its words. Returns whether a cell has
// it.
function termTest(term) {
  const found = Uint8Array.from(lowerTexts, (text) => text.includes(term));
  return (kind, row) => {
    if (found[kind.variant] || found[kind.message] || found[kind.reason]) return true;
    const first = rowStarts[row] + ROW_HEAD;
    for (let at = first + packed.rows[first - 1] - 1; at >= first; --at) {
      if (found[packed.rows[at]]) return true;
    }
    return found[packed.rows[first - 2]] === 1;
  };
}

function devicesDiffer(row) {
  const ran = columns.map((column) => kindOf(column, row).state).filter((state) => state.ran);
  return ran.some((state) => state.passed !== ran[0].passed);
}

const shownColumns = (filter) => (filter.device === '' ? columns : [columns[filter.device]]);

// Calls visit(row, column, kind) for each cell that passes every filter, row by row.
function forEachMatch(filter, visit) {
  const shown = shownColumns(filter);
  const terms = searchTerms(filter.text).map(termTest);
  const differ = filter.outcome === 'differ';
  const wanted = kinds.map(
      (kind) => kind.state !== ABSENT &&
          (filter.family === '' || texts[kind.family] === filter.family) &&
          (filter.outcome === '' || differ || kind.state.name === filter.outcome));
  const fields = Object.entries(ROW_FIELDS).filter(([name]) => filter[name] !== '');
  for (let row = 0; row < rowStarts.length; ++row) {
    if (fields.some(([name, valueOf]) => valueOf(row) !== filter[name])) continue;
    if (differ && !devicesDiffer(row)) continue;
    for (const column of shown) {
      if (!wanted[column.cells[3 * row]]) continue;
      const kind = kindOf(column, row);
      if (filter.group !== '' && groupKey(column, kind.group) !== filter.group) continue;
      if (terms.every((test) => test(kind, row))) visit(row, column, kind);
    }
  }
}
