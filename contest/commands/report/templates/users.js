"use strict";
// The data's text reaches the page only through textContent, so it is never read as markup.
const MOST_MATCHES = 200;
const byId = (id) => document.getElementById(id);

const users = JSON.parse(byId("explained").textContent).map(([id, group, headline, sections]) => {
  const items = sections.flatMap(([, rows]) => rows.flatMap(([, name, item]) => [name, item]));
  return { id, group, headline, sections, words: [group, ...items].join("\n").toLowerCase() };
});

function add(parent, tag, text = "", className = "") {
  return parent.appendChild(
    Object.assign(document.createElement(tag), { textContent: text, className }),
  );
}

function addRow(list, [lead, name, item, aside, reasons, against]) {
  const row = add(list, "li");
  if (lead) add(row, "b", lead, "lead");
  const body = add(row, "div");
  add(body, "bdi", name, "name");
  for (const detail of [item, aside].filter(Boolean)) add(body, "bdi", detail, "quiet");
  for (const reason of reasons) add(body, "p", reason, "reason");
  for (const lowering of against) add(body, "p", lowering, "reason worse");
}

function show(user, button) {
  for (const each of byId("matches").children) each.ariaPressed = each === button;
  const panel = byId("user");
  panel.replaceChildren();
  const heading = add(panel, "h3");
  add(heading, "b", `User ${user.id}`);
  add(heading, "span", user.headline, "quiet");
  const columns = add(panel, "div", "", "sections");
  for (const [title, rows] of user.sections) {
    const column = add(columns, "div");
    add(column, "h4", title);
    const list = add(column, "ul");
    for (const row of rows) addRow(list, row);
    if (!rows.length) add(list, "li", "none", "quiet");
  }
}

// The user with exactly this id comes first, then those whose id holds it, then the rest.
function search() {
  const typed = byId("search").value.trim();
  const wanted = typed.toLowerCase();
  const fit = (user) =>
    [user.id === typed, user.id.toLowerCase().includes(wanted), user.words.includes(wanted)]
      .indexOf(true);
  const found = users.filter((user) => fit(user) >= 0).sort((a, b) => fit(a) - fit(b));
  const cut = found.length > MOST_MATCHES ? `; the first ${MOST_MATCHES} are listed` : "";
  byId("found").textContent = `${found.length} of ${users.length} match${cut}`;
  byId("matches").replaceChildren();
  byId("user").replaceChildren();
  for (const user of found.slice(0, MOST_MATCHES)) {
    const button = add(byId("matches"), "button", user.id);
    add(button, "span", user.group, "quiet");
    button.onclick = () => show(user, button);
  }
  byId("matches").firstChild?.click();
}

byId("search").oninput = search;
search();
