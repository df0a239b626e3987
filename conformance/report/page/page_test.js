// The checks of ../page_test.cc. They use the page as a reader does, through its elements.
'use strict';

const mismatches = [];

function expectEqual(got, expected) {
  if (JSON.stringify(got) === JSON.stringify(expected)) return;
  mismatches.push(`got ${JSON.stringify(got)}, expected ${JSON.stringify(expected)}`);
}

function expectIn(text, ...parts) {
  for (const part of parts) {
    if (!text.includes(part))
      mismatches.push(`${JSON.stringify(text)} lacks ${JSON.stringify(part)}`);
  }
}

const one = (selector) => document.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];
const textsOf = (selector) => all(selector).map((node) => node.textContent);
const listed = () => textsOf('#rows code');
const openView = (view) => one(`#views [value=${view}]`).click();
const press = (key) => one('#list').dispatchEvent(new KeyboardEvent('keydown', {key}));

function choose(values) {
  one('#clear').click();
  for (const [name, value] of Object.entries(values)) {
    one(`[name=${name}]`).value = value;
    one(`[name=${name}]`).dispatchEvent(new Event('input'));
  }
  return listed();
}

function checkTwoDevices() {
  const [fault, known, small, skipped, large] =
      ['gemm dtype=f16 a=9x9', 'exp x=3', 'abs x=1', 'abs x=2', 'gemm a=4x4'];
  expectEqual(textsOf('#devices h2'), ['✓ cpu', '✗ gpu']);
  expectIn(
      one('#devices').textContent, '3 passed, 0 failed, 1 skipped; unexpected passes: 1',
      'did not reach gemm tiled:m=16');
  expectEqual(listed(), [fault, known, small, large, skipped]);
  expectEqual(textsOf('#rows tr:nth-child(2) td'), [fault, '25.0% native', 'failed tiled']);
  expectEqual(textsOf('#detail .command'), [
    `tessera conform --seed 42 --twice '${fault} variant=tiled:m=4'`,
    'tessera conform --seed 42 --twice \'gemm dtype=f16 a=1x9\'',
    `tessera conform --seed 42 '${fault} variant=native'`,
  ]);
  expectEqual(one('#detail a').href, new URL('failures/a%20%231/kernel.cl', location).href);
  const pixels = one('canvas').getContext('2d').getImageData(0, 0, 2, 2).data;
  expectEqual([...pixels].filter((_, i) => i % 4 === 0), [0xbf, 0xa3, 0xd9, 0xe2]);
  press('ArrowDown');
  expectEqual(textsOf('#detail h2'), ['unexpected pass cpu', 'known failure gpu']);
  expectIn(one('#detail').textContent, 'the vendor\'s bug');

  expectEqual(choose({op: 'abs'}), [small, skipped]);
  expectEqual(choose({dtype: 'f16'}), [fault]);
  expectEqual(choose({family: 'tiled'}), [fault, large]);
  expectEqual(choose({outcome: 'failed'}), [fault]);
  expectEqual(choose({outcome: 'known'}), [known]);
  expectEqual(choose({outcome: 'unexpected'}), [known]);
  expectEqual(choose({outcome: 'differ'}), [fault, known]);
  expectEqual(choose({device: '1'}), [fault, known, small, large]);
  expectEqual(textsOf('#rows th'), ['Case', 'gpu']);
  expectEqual(choose({family: 'native', outcome: 'failed'}), []);
  expectEqual(choose({text: ' GEMM  m=8'}), [large]);
  expectEqual(choose({text: `${fault} variant=native`}), [fault]);
  expectEqual(choose({text: 'lacks images'}), [skipped]);
  expectEqual([one('#count').textContent, location.hash], ['1 of 5 cases', '#text=lacks+images']);
  expectEqual(choose({order: 'error', outcome: 'passed'}), [large, small, fault]);

  choose({});
  openView('matrix');
  expectEqual(
      textsOf('#matrix tr:nth-child(4) > *'), ['gemm f16', '1/1 25.0%', '0/1 1 failed, unbounded']);
  one('#matrix .failed button').click();
  expectEqual([one('#cases').hidden, listed()], [false, [fault]]);
  choose({});
  openView('reasons');
  expectEqual(
      textsOf('#reasons tr:last-child td'), ['skipped', 'the device lacks images', '1', '']);
  openView('coverage');
  expectEqual(textsOf('#coverage summary'), ['abs1 of 1', 'gemm1 of 2']);
  choose({op: 'gemm'});
  expectEqual(textsOf('#coverage td'), ['tiled:m=16', 'not reached', 'tiled:m=8', '1 passed']);

  location.hash = '#view=nonsense&device=7&dtype=f16';
  window.dispatchEvent(new PopStateEvent('popstate'));
  expectEqual([one('#cases').hidden, listed()], [false, [fault]]);
}

function checkGroups() {
  expectEqual(textsOf('#groups b'), [
    'wrong values in every case that reads an image (2 failed, 0 passed)',
    'a crash in the only case of <img> (1 failed, 0 passed)',
  ]);
  one('#groups button').click();
  expectEqual(listed().map((line) => line.endsWith('image2d')), [true, true]);
  expectEqual(choose({layout: 'nhwc', storage: 'buffer'}).length, 1);
  expectIn(one('#detail').textContent, '1,500 µs, with 20 µs of noise');
  openView('matrix');
  choose({op: 'conv2d', across: 'storage'});
  expectEqual(
      textsOf('#matrix tr > *'),
      ['Operator', 'buffer', 'image2d', 'conv2d f32', '2/2 25.0%', '0/2 2 failed, unbounded']);
  choose({op: 'conv2d', across: 'layout'});
  expectEqual(textsOf('#matrix tr:first-child th'), ['Operator', 'nchw', 'nhwc']);
  choose({});
  openView('reasons');
  expectEqual(textsOf('#reasons td'), ['skipped', 'it lacks N bytes', '2']);
  one('#reasons button').click();
  expectEqual(listed(), ['abs x=1', 'abs x=2']);
}

// This script is pasted into the page, so it cannot spell out the end of a script.
function checkHostileText(junitBytes) {
  const markup =
      '\x3c/script>\x3c!--\x3cscript><img src=x onerror="document.title=1">]]>&lt;\'\\\ufffd\ufffd(';
  const shows = (selector, ...words) => {
    expectIn(one(selector).textContent, ...words.map((word) => word + markup));
    expectEqual(
        [all('img').length, all('script').length, document.title], [0, 3, 'Tessera conformance']);
  };
  shows(
      '#devices', 'label', 'name', 'vendor', 'platform', 'driver', 'model', 'flags', 'tier',
      'library', 'release', 'date', 'host', 'The first kernel to go wrong is that of row');
  expectIn(
      one('#devices').textContent, 'output y passed: it is close',
      'Narrowed by --filter \'chosen\x3c/script>');
  shows('#filters', 'op', 'dtype', 'family', 'label');
  expectEqual(
      [one('#count').textContent, listed()[0]], ['5 of 5 steps and outputs', '__proto__ x=1']);
  shows('#rows', 'row', 'problem', 'family');
  shows('#detail', 'failed row', 'message');
  expectIn(
      one('#detail').textContent, '--seed 18446744073709551615 --device \'given\x3c/script>',
      '\' \'problem\x3c/script>', '&lt;\'\\\'\'\\');
  expectEqual(one('#detail a').protocol, 'file:');
  expectEqual(choose({text: '<img'}).length, 3);
  choose({});
  for (const [view, word] of [['matrix', 'dtype'], ['coverage', 'goal'], ['reasons', 'reason']]) {
    openView(view);
    shows(`#${view}`, word);
  }

  const xml = new TextDecoder('utf-8', {fatal: true}).decode(Uint8Array.from(junitBytes));
  const junit = new DOMParser().parseFromString(xml, 'application/xml');
  expectEqual(
      [junit.querySelector('parsererror')?.textContent, junit.querySelectorAll('testcase').length],
      [undefined, 6]);
  expectIn(junit.querySelectorAll('failure')[1].getAttribute('message'), `message${markup}`);
}

function checkManyCases() {
  const problem = (i) => `op${i % 100} dtype=f16 a=${i % 500}x64 b=64x${Math.floor(i / 500)} ` +
      'transpose_b=1 activation=relu';
  expectEqual(
      [one('#count').textContent, listed().length, listed()[0]],
      ['200,000 of 200,000 cases', 12, problem(123456)]);
  one('#list').scrollTop = one('#list').scrollHeight;
  one('#list').dispatchEvent(new Event('scroll'));
  expectEqual([listed().length, listed().at(-1)], [12, problem(199999)]);
  press('End');
  press('PageUp');
  expectEqual(
      [listed()[0], one('[aria-selected=true] code').textContent],
      [problem(199987), problem(199987)]);
  expectEqual(choose({text: 'a=7x64 b=64x399'}), [problem(199507)]);
  choose({op: 'op5'});
  expectEqual(one('#count').textContent, '2,000 of 200,000 cases');
  choose({});
  openView('matrix');
  expectEqual(all('*').length < 2000, true);
}

// Leaves nothing on the page but the verdict.
function runChecks(check, argument) {
  try {
    check(argument);
  } catch (error) {
    mismatches.push(error.stack);
  }
  window.addEventListener('load', () => {
    document.documentElement.textContent = mismatches.join('\n') || 'All checks passed';
  });
}
