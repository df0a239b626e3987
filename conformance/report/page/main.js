// The filters and the views. Both are kept in the address, so a link leads to the same cases.

const controls = byId('filters').elements;
const caseList = new CaseList();
const VIEWS = new Map([
  ['cases', (filter) => caseList.show(filter)],
  ['matrix', showMatrix],
  ['coverage', showCoverage],
  ['reasons', showReasons],
]);
const NO_FILTERS = {
  text: '',
  op: '',
  dtype: '',
  layout: '',
  storage: '',
  family: '',
  outcome: '',
  group: '',
  device: ''
};
const DEFAULTS = {
  view: 'cases',
  ...NO_FILTERS,
  // A model is read layer by layer.
  order: columns.every((column) => column.facts.Model) ? 'run' : 'worst',
  across: columns.length > 1 ? 'device' : 'dtype',
};

function addOptions(name, options) {
  for (const [value, label] of [['', 'All'], ...options])
    controls[name].add(new Option(label, value));
}

function addNames(name, values) {
  addOptions(name, [...new Set(values)].filter(Boolean).sort().map((value) => [value, value]));
}

// A value that its control does not offer counts as the default.
function filterInAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const offered = (name, value) =>
      (name === 'view' ?
           VIEWS.has(value) :
           name === 'text' || [...controls[name].options].some((option) => option.value === value));
  return Object.fromEntries(Object.entries(DEFAULTS).map(
      ([
        name, value
      ]) => [name, given.has(name) && offered(name, given.get(name)) ? given.get(name) : value]));
}

function draw() {
  const filter = filterInAddress();
  for (const control of controls) {
    if (control.name && control.value !== filter[control.name])
      control.value = filter[control.name];
  }
  for (const name of ['dtype', 'layout', 'storage', 'family', 'outcome', 'group'])
    controls[name].disabled = filter.view === 'coverage';
  for (const button of byId('views').children) {
    button.setAttribute('aria-current', button.value === filter.view);
    byId(button.value).hidden = button.value !== filter.view;
  }
  VIEWS.get(filter.view)(filter, go);
}

// Only a change of view is a step for the browser's back button.
function go(changes) {
  const changed = Object.entries({...filterInAddress(), ...changes})
                      .filter(([name, value]) => value !== DEFAULTS[name]);
  history['view' in changes ? 'pushState' : 'replaceState'](
      null, '', `#${new URLSearchParams(changed)}`);
  draw();
}

addNames(
    'op',
    [...rowStarts.map((_, row) => opOf(row)), ...columns.flatMap(goalsOf).map((goal) => goal.op)]);
for (const name of ['dtype', 'layout', 'storage'])
  addNames(name, rowStarts.map((_, row) => ROW_FIELDS[name](row)));
addNames('family', kinds.map((kind) => texts[kind.family]));
addOptions('outcome', [
  ...[FAILED, KNOWN, UNEXPECTED, PASSED, SKIPPED].map((state) => [state.name, state.label]),
  ...(columns.length > 1 ? [['differ', 'devices differ']] : []),
]);
addOptions('device', columns.map((column) => [column.index, column.label]));
controls.device.parentElement.hidden = columns.length === 1;
const grouped = columns.filter((column) => column.groups.length > 0);
addOptions(
    'group',
    grouped.flatMap(
        (column) => column.groups.map(
            (group, i) =>
                [groupKey(column, i + 1),
                 `${columns.length > 1 ? `${column.label}, ` : ''}${i + 1}: ${group.text}`])));
controls.group.parentElement.hidden = grouped.length === 0;

byId('devices').append(...columns.map(deviceCard));
byId('groups').append(...grouped.map((column) => groupList(column, go)));
byId('filters').addEventListener('submit', (event) => event.preventDefault());
byId('clear').addEventListener('click', () => go(NO_FILTERS));
for (const button of byId('views').children)
  button.addEventListener('click', () => go({view: button.value}));
for (const control of controls)
  control.addEventListener('input', () => go({[control.name]: control.value}));
window.addEventListener('popstate', draw);
draw();
