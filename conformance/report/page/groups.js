// The groups of failures, at the top of the page. Each has an example, and leads to its cases.

const GROUPS_SHOWN_OPEN = 3;

function groupItem(column, group, number, go) {
  const kind = kindOf(column, group.row);
  const extras = column.extras.get(group.row) ?? {};
  const showCases = () => {
    go({...NO_FILTERS, group: groupKey(column, number), view: 'cases'});
    byId('views').scrollIntoView();
  };
  return element(
      'li', {},
      element(
          'details', {open: columns.length === 1 && column.groups.length <= GROUPS_SHOWN_OPEN},
          element(
              'summary', {}, element('b', {}, group.text), ' ',
              element('button', {onclick: showCases}, `List ${count(group.failures)}`)),
          element('p', {className: 'faint'}, `Operators: ${group.operators}`),
          element('pre', {}, texts[kind.message]),
          extras.shrunk ? command('An example, shrunk', kind, extras.shrunk) :
                          command('An example', kind, lineOf(column, group.row)),
          extras.folder && savedFiles(extras)));
}

function groupList(column, go) {
  return element(
      'div', {},
      element(
          'h2', {}, `What the failures${columns.length > 1 ? ` on ${column.label}` : ''} share`),
      element('ol', {}, column.groups.map((group, i) => groupItem(column, group, i + 1, go))));
}
