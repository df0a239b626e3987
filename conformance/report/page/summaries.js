// The views that sum cases up: devices, the pass matrix, coverage and reasons.

function deviceCard(column) {
  const facts = Object.entries(column.facts).filter(([, value]) => value);
  const brief =
      facts.filter(([name]) => !['Device', 'Driver', 'Seed', 'Built with'].includes(name));
  return element(
      'div', {className: column.success ? 'passed' : 'failed'},
      element('h2', {}, `${column.success ? '✓' : '✗'} ${column.label}`),
      element('p', {}, element('b', {}, column.counts)),
      column.notes.map((text) => element('p', {className: 'note'}, text)),
      element(
          'details', {},
          element('summary', {}, brief.map(([name, value]) => `${name} ${value}`).join(' · ')),
          element(
              'dl', {},
              facts.flatMap(
                  ([name, value]) => [element('dt', {}, name), element('dd', {}, value)]))));
}

class Tally {
  counts = STATES.map(() => 0);
  worst = 0;

  // `narrowing` is the filter that leads to its cases.
  constructor(narrowing) {
    this.narrowing = narrowing;
  }

  add(state, share) {
    ++this.counts[state.rank];
    this.worst = Math.max(this.worst, share);
  }

  cell(go) {
    const sum = (test) =>
        STATES.filter(test).reduce((total, state) => total + this.counts[state.rank], 0);
    const ran = sum((state) => state.ran);
    const present = STATES.filter((state) => this.counts[state.rank] > 0);
    const notes = present.filter((state) => state !== PASSED)
                      .reverse()
                      .map((state) => `${count(this.counts[state.rank])} ${state.name}`);
    if (ran > 0) notes.push(percent(this.worst));
    const worstState = present.findLast((state) => state.ran) ?? SKIPPED;
    return element(
        'td', {className: `count ${worstState.name}`},
        element(
            'button', {onclick: () => go({...this.narrowing, view: 'cases'})},
            `${count(sum((state) => state.passed))}/${count(ran)} `,
            element('small', {}, notes.join(', '))));
  }
}

function showMatrix(filter, go) {
  const {across} = filter;
  const tallies = new Map();  // By operator, type and column.
  const keys = new Set();
  forEachMatch(filter, (row, column, kind) => {
    if (opOf(row) === '') return;
    const key = across === 'device' ? column.index :
        across === 'family'         ? texts[kind.family] :
                                      ROW_FIELDS[across](row);
    const dtype = across === 'dtype' ? '' : dtypeOf(row);
    const line = entryOf(entryOf(tallies, opOf(row), () => new Map()), dtype, () => new Map());
    entryOf(line, key, () => new Tally({op: opOf(row), dtype, [across]: key}))
        .add(kind.state, worstShareOf(column, row));
    keys.add(key);
  });
  const sorted = [...keys].sort((a, b) => (a < b ? -1 : 1));
  const lines = [...tallies.keys()].sort().flatMap(
      (op) => [...tallies.get(op).keys()].sort().map(
          (dtype) => [`${op} ${dtype}`, tallies.get(op).get(dtype)]));
  byId('matrix-table')
      .replaceChildren(table(
          ['Operator', ...sorted.map((key) => (across === 'device' ? columns[key].label : key))],
          lines,
          ([title, line]) =>
              [element('th', {className: 'count'}, title),
               ...sorted.map((key) => line.get(key)?.cell(go) ?? element('td', {})),
  ]));
}

const isReached = (goal) => goal.passed + goal.failed > 0;

// Only the full tier has to reach everything.
const missClass = (column) => (column.facts.Tier === 'full' ? 'failed' : 'skipped');

function reachedBadge(column, goals) {
  const reached = goals.filter(isReached).length;
  return element(
      'span', {
        className: `badge ${reached === goals.length ? 'passed' : missClass(column)}`,
        title: column.label
      },
      `${count(reached)} of ${count(goals.length)}`);
}

function goalCell(column, goal) {
  if (goal === undefined) return element('td', {});
  if (!isReached(goal))
    return element('td', {className: `count ${missClass(column)}`}, 'not reached');
  return element(
      'td', {className: `count ${goal.failed > 0 ? 'failed' : 'passed'}`},
      `${count(goal.passed)} passed`, goal.failed > 0 && `, ${count(goal.failed)} failed`);
}

// `lines` holds a name and a goal for each column. The table is drawn when it is first opened.
function operatorCoverage(op, lines, shown, open) {
  const details = element(
      'details', {open},
      element(
          'summary', {}, element('b', {}, op),
          shown.map(
              (column, i) =>
                  reachedBadge(column, lines.map(([, goals]) => goals[i]).filter(Boolean)))));
  const missed = ([, goals]) => goals.some((goal) => !isReached(goal));
  const draw = () => details.append(table(
      ['Variant or option', ...shown.map((column) => column.label)],
      lines.sort((a, b) => missed(b) - missed(a)),
      ([what, goals]) =>
          [element('td', {className: 'prose'}, element('code', {}, what)),
           ...shown.map((column, i) => goalCell(column, goals[i])),
  ]));
  if (open)
    draw();
  else
    details.addEventListener('toggle', draw, {once: true});
  return details;
}

function showCoverage(filter) {
  const shown = shownColumns(filter).filter((column) => column.goals.length > 0);
  const terms = searchTerms(filter.text);
  const wanted = (goal) => (filter.op === '' || goal.op === filter.op) &&
      terms.every((term) => `${goal.op} ${goal.what}`.toLowerCase().includes(term));
  const goals = shown.map((column) => goalsOf(column).filter(wanted));
  const ops = new Map();
  goals.forEach((list, i) => list.forEach((goal) => {
    entryOf(entryOf(ops, goal.op, () => new Map()), goal.what, () => [])[i] = goal;
  }));
  byId('coverage')
      .replaceChildren(element(
          'div', {},
          element(
              'p', {className: 'faint'},
              shown.length > 0 ?
                  'The variants and options that cases reached. The full tier must reach them all.' :
                  'Only a finished tier, without --dtype or --filter, has goals.'),
          shown.map(
              (column, i) =>
                  element('p', {}, reachedBadge(column, goals[i]), ` on ${column.label}`)),
          [...ops.keys()]
              .sort()
              .slice(0, MOST_TABLE_ROWS)
              .map((op) => operatorCoverage(op, [...ops.get(op)], shown, ops.size === 1))));
}

function showReasons(filter, go) {
  const shown = shownColumns(filter);
  const reasons = new Map();
  forEachMatch(filter, (row, column, {state, message, reason}) => {
    if (state === PASSED || state === FAILED) return;
    // A skip's reason has N for its numbers, which are shown as long as they agree.
    const text = texts[state === SKIPPED ? message : reason];
    const create = () => ({state, text, counts: columns.map(() => 0)});
    const line = entryOf(reasons, reason * STATES.length + state.rank, create);
    if (line.text !== text) line.text = texts[reason];
    ++line.counts[column.index];
  });
  const lines = [...reasons.values()].sort((a, b) => b.state.rank - a.state.rank);
  const cellsOf = ({state, text, counts}) =>
      [element('td', {className: `count ${state.name}`}, state.label),
       element('td', {className: 'prose'}, text),
       ...shown.map(
           ({index}) => element(
               'td', {className: 'count'},
               counts[index] > 0 &&
                   element(
                       'button', {
                         onclick: () =>
                             go({view: 'cases', outcome: state.name, text, device: index})
                       },
                       count(counts[index])))),
  ];
  byId('reasons').replaceChildren(
      lines.length === 0 ?
          element('p', {className: 'faint'}, 'None.') :
          table(['Outcome', 'Reason', ...shown.map((column) => column.label)], lines, cellsOf));
}
