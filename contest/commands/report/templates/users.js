"use strict";
// The data's text reaches the page only through textContent, so it is never read as markup.
const MOST_MATCHES = 200;
const byId = (id) => document.getElementById(id);
const noun = document.querySelector(".explorer").dataset.noun;
// Letter case, accents, punctuation and spacing never decide a match.
const wordsOf = (text) =>
  text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];

const items = new Map(); // by name and id
const keyOf = ([, name, id]) => `${name}\n${id}`;
const users = JSON.parse(byId("explained").textContent).map(([id, group, headline, sections]) => {
  const rows = sections.flatMap(([, rows]) => rows);
  for (const row of rows) {
    if (!items.has(keyOf(row))) items.set(keyOf(row), { id: row[2] || row[1], words: wordsOf(row[1]) });
  }
  return { id, group, headline, sections, items: rows.map(keyOf) };
});
const lettersOfIds = new Set(users.flatMap((user) => [...user.id]));

function add(parent, tag, text = "", className = "") {
  return parent.appendChild(
    Object.assign(document.createElement(tag), { textContent: text, className }),
  );
}

function addRow(list, [lead, name, item, aside, reasons, against], isMarked) {
  const row = add(list, "li");
  if (lead) add(row, "b", lead, "lead");
  const body = add(row, "div");
  add(body, "bdi", name, isMarked ? "name marked" : "name");
  for (const detail of [item, aside].filter(Boolean)) add(body, "bdi", detail, "quiet");
  for (const reason of reasons) add(body, "p", reason, "reason");
  for (const lowering of against) add(body, "p", lowering, "reason worse");
}

function show(user, button, marked) {
  for (const each of byId("matches").children) {
    each.ariaPressed = each === button;
    each.tabIndex = each === button ? 0 : -1;
  }
  const panel = byId("user");
  panel.replaceChildren();
  const heading = add(panel, "h3");
  add(heading, "b", `${noun[0].toUpperCase()}${noun.slice(1)} ${user.id}`);
  add(heading, "span", user.headline, "quiet");
  const columns = add(panel, "div", "", "sections");
  for (const [title, rows] of user.sections) {
    const column = add(columns, "div");
    add(column, "h4", title);
    const list = add(column, "ul");
    for (const row of rows) addRow(list, row, marked.has(keyOf(row)));
    if (!rows.length) add(list, "li", "none", "quiet");
  }
}

// By the first test that any item passes: its id, its whole name, its words, parts of them.
function itemsFor(typed) {
  const words = wordsOf(typed);
  const inOrder = (some) => [...some].sort().join(" ");
  const tests = [
    (item) => item.id === typed,
    (item) => inOrder(item.words) === inOrder(words),
    (item) => words.every((word) => item.words.includes(word)),
    (item) => words.every((word) => item.words.some((own) => own.includes(word))),
  ].slice(0, words.length ? undefined : 1);
  const passing = (test) => [...items].filter(([, item]) => test(item)).map(([key]) => key);
  return new Set(tests.map(passing).find((keys) => keys.length));
}

function matchesOf(typed) {
  const wanted = typed.toLowerCase();
  const exact = users.filter((user) => user.id === typed);
  const ofGroup = users.filter((user) => user.group === wanted);
  const isGroup = ["cold", "light", "medium", "heavy"].includes(wanted);
  if (!typed || (isGroup && !exact.length)) {
    return { found: typed ? ofGroup : users, marked: new Set(), isAbsent: false };
  }
  const marked = itemsFor(typed);
  const found = new Set([
    ...exact,
    ...users.filter((user) => user.id.toLowerCase().includes(wanted)),
    ...users.filter((user) => user.items.some((key) => marked.has(key))),
  ]);
  // What is spelt like an id may be meant as one, so nobody else is opened in its place.
  const mayBeId = !marked.size || [...typed].every((letter) => lettersOfIds.has(letter));
  return { found: [...found], marked, isAbsent: !exact.length && mayBeId };
}

function sayAbsent(typed) {
  const quoted = /^\w[\w.@-]*$/.test(typed) ? typed : `'${typed.replaceAll("'", "'\\''")}'`;
  add(byId("absent"), "span", `Not in this sample: no ${noun} here has the id ${typed}. Run `);
  add(byId("absent"), "code", `contest explain ${quoted}`);
}

function search() {
  const typed = byId("search").value.trim();
  const { found, marked, isAbsent } = matchesOf(typed);
  const cut = found.length > MOST_MATCHES ? `; the first ${MOST_MATCHES} are listed` : "";
  byId("found").textContent = `${found.length} of ${users.length} match${cut}`;
  for (const id of ["matches", "user", "absent"]) byId(id).replaceChildren();
  for (const user of found.slice(0, MOST_MATCHES)) {
    const button = add(byId("matches"), "button", user.id);
    add(button, "span", user.group, "quiet");
    button.onclick = () => show(user, button, marked);
  }
  byId("absent").hidden = !isAbsent;
  if (isAbsent) sayAbsent(typed);
  else byId("matches").firstChild?.click();
}

function move(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  event.preventDefault();
  const buttons = [...byId("matches").children];
  const next = buttons[buttons.findIndex((each) => each.ariaPressed === "true") + step];
  next?.click();
  if (event.target !== byId("search")) next?.focus();
  next?.scrollIntoView({ block: "nearest" });
}

byId("search").oninput = search;
byId("search").onkeydown = byId("matches").onkeydown = move;
search();
