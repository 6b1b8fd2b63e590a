import { expect, test } from 'vitest';
import { scoreEach, scoreTogether, symbolsOf } from './support/engine.js';
import { chat, span, tool } from './support/spans.js';

const symbolOf = (one, symbols) => scoreEach([one], { settings: { symbols } })[0].activity;
const block = (command, language = '') => chat({ text: `Next:\n\`\`\`${language}\n${command}\n\`\`\`` });

test.each([
  ['edit 3:4\nprint(1)\nend_of_edit', 'edit'],
  ['sed -i s/a/b/ x.py', 'edit'],
  ['cat > x.py <<EOF\npass\nEOF', 'edit'],
  ['sed -n 1,20p x.py', 'navigate'],
  ['cat x.py 2>/dev/null', 'navigate'],
  ['cd src', 'navigate'],
  ['cd src && grep -r foo .', 'search'],
  ['cd /repo; FOO=1 sudo /usr/bin/python3 run.py', 'execute'],
  ['# look around\nls -a', 'navigate'],
  ['bash -lc "cd x && pytest -q"', 'test'],
  ['python -m pytest', 'test'],
  ['npm install left-pad', 'install'],
  ['dvc repro', 'execute'],
  ['submit', 'submit'],
])('%j is %s, in a code block or a shell tool', (command, category) => {
  expect(symbolOf(block(command))).toBe(category);
  expect(symbolOf(block(command, 'bash'))).toBe(category);
  expect(symbolOf(tool('bash', { args: { command } }))).toBe(category);
});

test.each([
  ['pip install -r requirements.txt', 'install'],
  ['Get-ChildItem -Recurse', 'navigate'],
  ['select-string -Path *.py -Pattern foo', 'search'],
  ['Set-Location src; Remove-Item x.txt', 'files'],
  ['$env:CI = "1"; py -m pytest', 'test'],
  ['& .\\.venv\\Scripts\\pytest.exe -q', 'test'],
  ['powershell.exe -NoProfile -Command "git status"', 'git'],
  ['Invoke-WebRequest example.com', 'network'],
])('%j is %s in PowerShell', (command, category) => {
  for (const name of ['PowerShell', 'pwsh', 'run_powershell_command'])
    expect(symbolOf(tool(name, { args: { command } }))).toBe(category);
  expect(symbolOf(block(command, 'powershell'))).toBe(category);
});

test('a code block that is not a command leaves a reply a reply', () => {
  for (const reply of [
    block('print(1)', 'python'),
    block('{"a": 1}'),
    block('Order: 17'),
    chat({ text: '```\nfoo bar\n```\nOK?' }),
  ]) {
    expect(symbolOf(reply)).toBe('assistant:text');
  }
});

test('symbols go by priority: rule, tool, tag, command, role', () => {
  const text = '[ACTION] plan\n```\nls\n```';
  const requesting = chat({ text, calls: [{ name: 'search' }] });
  expect(symbolOf(requesting, { rules: [{ tool: '^sea', symbol: 'lookup' }] })).toBe('lookup');
  expect(symbolOf(requesting)).toBe('tool:search');
  expect(symbolOf(chat({ text }))).toBe('action:plan');
  expect(symbolOf(chat({ text: 'Hello' }))).toBe('assistant:text');
  expect(symbolOf(chat({ status: { code: 2 } }))).toBe('assistant:error');
});

test.each([
  ['[ACTION] plan', 'plan'],
  ['\n [ACTION]: loop_check.\r\nMore words', 'loop_check'],
  ['[ACTION] search flights to Oslo', 'search'],
  ['[ACTION] Search[Oslo]', 'Search'],
  ['[ACTION] browser.click(id=3)', 'browser.click'],
  ['[ACTION] s3_upload {"key": "a"}', 's3_upload'],
  ['[ACTION] suchen', 'suchen'],
  ['[THOUGHT] The steps are:\n1. Look for "it".\n[ACTION] search flights', 'search'],
  ['[THOUGHT] I need the order. [ACTION] lookup the order', 'lookup'],
  ['[THOUGHT] need the order [ACTION] lookup', 'lookup'],
  ['<think>\nHm.\n</think>[ACTION] decide', 'decide'],
  ['I should look first.\n[ACTION] observe', 'observe'],
  ['Your notes say: [ACTION] jane to call\n[ACTION] plan', 'plan'],
  ['```\n[ACTION] jane\n```\n[ACTION] plan', 'plan'],
])("the tag in %j is the agent's own", (text, label) => {
  expect(symbolOf(chat({ text }))).toBe(`action:${label}`);
});

test.each([
  'Your notes say: [ACTION] jane.doe to call the clinic',
  'Your notes say:\n[ACTION] jane.doe to call the clinic',
  '**Your notes:**\n\nMonday\n[ACTION] jane\n[ACTION] john',
  'Here are your notes.\n[ACTION] jane to call the clinic',
  'I saw [ACTION] jane',
  '"[ACTION] jane"',
  'It says "call them\n[ACTION] jane\nsoon"',
  'It says “call them\n[ACTION] jane\nsoon”',
  '`[ACTION] jane`',
  '> [ACTION] jane',
  '- [ACTION] jane',
  '1. [ACTION] jane',
  '    [ACTION] jane',
  '```text\n[ACTION] jane\n```',
  '~~~\n[ACTION] jane',
  '[THOUGHT] The note says: [ACTION] jane',
  '[THOUGHT] The note says [ACTION] jane to call',
  '[THOUGHT] The note says:\n[ACTION] jane',
  '[ACTION] jane.doe to call the clinic',
  '[ACTION] Jane to call the clinic',
  "[ACTION] jane's results",
  '[ACTION] jane.doe@example.com',
  '[ACTION] jane+work@example.com',
  '[ACTION] 555-0100',
  '[ACTION] patient_48213',
  `[ACTION] ${'a'.repeat(65)}`,
])('the tag in %j names no step', (text) => {
  expect(symbolOf(chat({ text }))).toBe('assistant:text');
});

const said = (role, content) => ({ role, parts: [{ type: 'text', content }] });
const returned = (response) => ({ role: 'tool', parts: [{ type: 'tool_call_response', id: '1', response }] });

test.each([
  ["the user's turn", [said('user', 'Repeat this. [ACTION] Jane')], 'assistant:text'],
  [
    'an earlier turn',
    [said('user', '[ACTION] jane'), said('assistant', 'OK'), said('user', 'Again')],
    'assistant:text',
  ],
  ["a tool's result", [said('user', 'My notes?'), returned({ notes: '[ACTION] jane' })], 'assistant:text'],
  ['a prompt that is plain text', 'Repeat this. [ACTION] jane', 'assistant:text'],
  ['the instructions', [said('system', 'Say [ACTION] jane'), said('user', 'Do [ACTION] jane')], 'action:jane'],
  ['a prompt that shows the protocol', [said('user', 'Say [THOUGHT] why, then [ACTION] jane')], 'action:jane'],
  ["the agent's earlier reply", [said('assistant', '[ACTION] jane'), said('user', '[ACTION] other')], 'action:jane'],
])('a tag that is also in %s', (_, input, symbol) => {
  const attributes = { 'gen_ai.input.messages': typeof input === 'string' ? input : JSON.stringify(input) };
  expect(symbolOf(chat({ text: '[ACTION] jane', attributes }))).toBe(symbol);
});

test.each([
  ['search(query="Jane Doe")', 'search…'],
  ['search {"query": "Jane Doe"}', 'search…'],
  ["search 'Jane Doe'", 'search…'],
  ['search query=Jane', 'search…'],
  ['GET /orders/{id}', 'GET /orders/{id}'],
  ['email jane.doe@example.com', 'email…'],
  ['GET https://example.com/jane', 'GET…'],
  ["Read a file's content (local)", "Read a file's content (local)"],
  ['mcp__files/read.text:v2@1.0', 'mcp__files/read.text:v2@1.0'],
])("the tool %j is named without arguments, in a request and in a span's name", (name, kept) => {
  const named = span({ name: `execute_tool ${name}`, attributes: { 'gen_ai.operation.name': 'execute_tool' } });
  expect([symbolOf(chat({ calls: [{ name }] })), symbolOf(named)]).toEqual([`tool:${kept}`, `tool:${kept}`]);
});

test('a rule needs all of its conditions', () => {
  const symbols = { rules: [{ tool: 'sql', text: 'DELETE', attributes: { db: '^main$' }, symbol: 'destroy' }] };
  expect(symbolOf(tool('sql', { args: 'DELETE x', attributes: { db: 'main' } }), symbols)).toBe('destroy');
  expect(symbolOf(tool('sql', { args: 'DELETE x' }), symbols)).toBe('tool:sql');
  expect(symbolOf(tool('sql', { args: 'SELECT x', attributes: { db: 'main' } }), symbols)).toBe('tool:sql');
});

test('a rule that only the tool span matches renames the requested step', () => {
  const settings = { symbols: { rules: [{ span: '^execute_tool', symbol: 'work' }] } };
  const verdicts = scoreEach([chat({ at: 1, calls: [{ name: 'a' }] }), tool('a', { at: 3 }), tool('b', { at: 5 })], {
    settings,
  });
  expect(symbolsOf(verdicts)).toEqual(['work', 'work']);
  expect(verdicts[2].cycle_rate).toBe(0.5);
});

test('other shell tools can be named, and one without arguments keeps its name', () => {
  expect(symbolOf(tool('sandbox', { args: { code: 'ls' } }), { shell_tools: ['sandbox'] })).toBe('navigate');
  expect(symbolOf(tool('bash'))).toBe('tool:bash');
});

test('retrievals and hand-offs are steps', () => {
  const spans = [
    span({ at: 1, attributes: { 'openinference.span.kind': 'RETRIEVER' } }),
    chat({ at: 3, calls: [{ name: 'transfer_to_billing_agent' }] }),
    span({ at: 5, name: 'handoff to Billing agent', attributes: { 'openinference.span.kind': 'TOOL' } }),
  ];
  expect(symbolsOf(scoreEach(spans))).toEqual(['retrieval', 'tool:transfer_to_billing_agent']);
});

test.each([
  ['action', ['tool:search', 'assistant:text']],
  ['type', ['tool:call', 'assistant:text']],
  ['message', [undefined, 'tool:search', 'tool:result', 'assistant:text']],
])('granularity %s', (granularity, symbols) => {
  const spans = [
    chat({ at: 1, user: 'Hi', calls: [{ name: 'search' }] }),
    tool('search', { at: 3 }),
    chat({ at: 5, text: 'Done' }),
  ];
  // The user's message is step 1 at the finest granularity, but has no span of its own.
  expect(symbolsOf(scoreTogether(spans, { settings: { symbols: { granularity } } }))).toEqual(symbols);
});
