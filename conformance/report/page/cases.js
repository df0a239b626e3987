// The list of cases, of which only the visible rows exist, and the details of the selected one.

const ROW_HEIGHT = 26;
const VISIBLE_ROWS = 12;
// Browsers cannot scroll through any height, so past this a pixel stands for more.
const TALLEST_LIST = 4e6;
const SHADES = ['#d9dce1', '#bfe3c7', '#f4a08c', '#e2553f', '#a3140a'];

function heatMapFigure(map) {
  if (map === null)
    return element('figure', {className: 'faint'}, 'The heat map is in report.json.');
  const width = Math.ceil(map.columns / map.blockColumns);
  const canvas = element('canvas', {
    width,
    height: map.shades.length / width,
    role: 'img',
    ariaLabel: 'Where the output is wrong',
  });
  const context = canvas.getContext('2d');
  [...map.shades].forEach((shade, i) => {
    context.fillStyle = SHADES[shade];
    context.fillRect(i % width, Math.floor(i / width), 1, 1);
  });
  return element(
      'figure', {}, canvas,
      element(
          'figcaption', {},
          `${map.rows} rows by ${map.columns} columns, ` +
              `in cells of ${map.blockRows} by ${map.blockColumns}. ` +
              'Green is right, darker red is more often wrong, and grey was not sampled.'));
}

function command(title, kind, line) {
  const text = `${texts[kind.command]} '${line.replaceAll('\'', '\'\\\'\'')}'`;
  return [element('h3', {}, title), element('pre', {className: 'command'}, text)];
}

function savedFiles({folder, files}) {
  const link = (file) => element(
      'a', {href: `./${`${folder}/${file}`.split('/').map(encodeURIComponent).join('/')}`}, file);
  return [
    element('h3', {}, `Saved in ${folder}`),
    element('p', {}, files.flatMap((file) => [link(file), ' '])),
    files.includes('repro.c') &&
        element(
            'p', {className: 'faint'}, link('repro.c'),
            'needs only OpenCL: ', element('code', {}, 'cc repro.c -lOpenCL && ./a.out')),
  ];
}

function cellDetail(column, row) {
  const kind = kindOf(column, row);
  if (kind.state === ABSENT) return null;
  const extras = column.extras.get(row) ?? {};
  const line = lineOf(column, row);
  const [us, noiseUs] = column.times.slice(2 * row, 2 * row + 2);
  const errors = [['worst element', elementShareOf(column, row)], ['RMS', rmsShareOf(column, row)]]
                     .filter(([, share]) => share > 0)
                     .map(([name, share]) => `${name} ${percent(share)}`);
  return element(
      'div', {},
      element(
          'div', {},
          element(
              'h2', {}, element('span', {className: `badge ${kind.state.name}`}, kind.state.label),
              ` ${[nameOf(row), column.label].filter(Boolean).join(' on ')}`),
          errors.length > 0 &&
              element(
                  'p', {className: 'faint'}, `Error as a share of its bound: ${errors.join(', ')}`),
          extras.worst && element('p', {className: 'faint'}, `Worst element: ${extras.worst}`),
          us > 0 &&
              element(
                  'p', {className: 'faint'},
                  `Kernels' time: ${count(us)} µs, with ${count(noiseUs)} µs of noise`),
          kind.group > 0 &&
              element('p', {}, `Group ${kind.group}: ${column.groups[kind.group - 1].text}`),
          kind.state !== SKIPPED && texts[kind.reason] &&
              element('p', {}, `Listed as a known failure: ${texts[kind.reason]}`),
          texts[kind.message] &&
              element(
                  'pre', {}, texts[kind.message], extras.cut && '\n(report.json has the rest.)'),
          line &&
              command(
                  column.facts.Model ? 'To check this kernel alone, on random data' :
                                       'To run it again',
                  kind, line),
          extras.shrunk && command('Shrunk to', kind, extras.shrunk),
          extras.folder && savedFiles(extras)),
      extras.heatMap !== undefined && heatMapFigure(extras.heatMap));
}

class CaseList {
  #rows = [];
  #shown = [];
  #selected = 0;  // An index into #rows.
  #list = byId('list');

  constructor() {
    this.#list.style.setProperty('--row-height', `${ROW_HEIGHT}px`);
    this.#list.addEventListener('scroll', () => this.#drawRows());
    this.#list.addEventListener('keydown', (event) => {
      const step = {
        ArrowUp: -1,
        ArrowDown: 1,
        PageUp: -VISIBLE_ROWS,
        PageDown: VISIBLE_ROWS,
        Home: -Infinity,
        End: Infinity
      }[event.key];
      if (step === undefined) return;
      event.preventDefault();
      this.#select(this.#selected + step);
    });
  }

  show(filter) {
    const ranks = new Uint8Array(rowStarts.length);
    const shares = new Float64Array(rowStarts.length);
    this.#rows = [];
    forEachMatch(filter, (row, column, kind) => {
      if (this.#rows.at(-1) !== row) this.#rows.push(row);
      // A skip says nothing about a kernel, so it is no worse than a pass.
      ranks[row] = Math.max(ranks[row], kind.state === SKIPPED ? 0 : kind.state.rank);
      shares[row] = Math.max(shares[row], Math.min(worstShareOf(column, row), Number.MAX_VALUE));
    });
    if (filter.order === 'worst') this.#rows.sort((a, b) => ranks[b] - ranks[a]);
    if (filter.order === 'error') this.#rows.sort((a, b) => shares[b] - shares[a]);
    this.#shown = shownColumns(filter);

    const what = columns.every((column) => column.facts.Model) ? 'steps and outputs' : 'cases';
    byId('count').textContent = `${count(this.#rows.length)} of ${count(rowStarts.length)} ${what}`;
    byId('extent').style.height =
        `${Math.min(TALLEST_LIST, (this.#rows.length + 1) * ROW_HEIGHT)}px`;
    byId('extent').style.minWidth = `${30 + 10 * this.#shown.length}rem`;
    this.#list.style.height = '';
    const frame = this.#list.offsetHeight - this.#list.clientHeight;
    this.#list.style.height =
        `${(Math.min(this.#rows.length, VISIBLE_ROWS) + 1) * ROW_HEIGHT + frame}px`;
    this.#list.scrollTop = 0;
    this.#select(
        filter.order === 'run' ? this.#rows.findIndex((row) => ranks[row] === FAILED.rank) : 0);
  }

  #pixelsPerRow() {
    const hidden = this.#rows.length - VISIBLE_ROWS;
    return hidden > 0 ? (this.#list.scrollHeight - this.#list.clientHeight) / hidden : ROW_HEIGHT;
  }

  #firstVisible() {
    return Math.max(0, Math.round(this.#list.scrollTop / this.#pixelsPerRow()));
  }

  #select(index) {
    this.#selected = Math.max(0, Math.min(index, this.#rows.length - 1));
    const first =
        Math.max(this.#selected - VISIBLE_ROWS + 1, Math.min(this.#firstVisible(), this.#selected));
    this.#list.scrollTop = first * this.#pixelsPerRow();
    this.#drawRows();
    const row = this.#rows[this.#selected];
    const worstFirst = (a, b) => kindOf(b, row).state.rank - kindOf(a, row).state.rank;
    const details = row === undefined ?
        [] :
        [...this.#shown].sort(worstFirst).map((column) => cellDetail(column, row));
    byId('detail').replaceChildren(...details.filter(Boolean));
  }

  #drawRows() {
    const first = this.#firstVisible();
    const heading = (text) => element('th', {title: text}, text);
    byId('rows').replaceChildren(
        element('tr', {}, heading('Case'), this.#shown.map((column) => heading(column.label))),
        ...this.#rows.slice(first, first + VISIBLE_ROWS)
            .map((row, i) => this.#rowElement(row, first + i)));
  }

  #rowElement(row, index) {
    const cell = (column) => {
      const {state, variant, family} = kindOf(column, row);
      return element(
          'td', {className: state.name, title: texts[variant]},
          state === PASSED ? percent(worstShareOf(column, row)) : element('b', {}, state.label),
          ' ', element('small', {}, texts[family]));
    };
    return element(
        'tr', {ariaSelected: index === this.#selected, onclick: () => this.#select(index)},
        element(
            'td', {title: problemOf(row)}, nameOf(row) && element('b', {}, `${nameOf(row)} `),
            element('code', {}, problemOf(row))),
        this.#shown.map(cell));
  }
}
