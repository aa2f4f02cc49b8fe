import {$, NoReply, element, send, showError, speak, switchLanguage} from "./shared.js";

const SUMMARY_DELAY_MS = 600;
const NUMBERED_CHOICES = 9;

// A reload keeps the tab's name, and so its item.
const tab = sessionStorage.tab ??= Math.random().toString(36).slice(2);
let annotator = sessionStorage.annotator ?? "";
let words, view, summary, summaryTimer;
let busy = false;
let found = null;  // The search's results, while there is a search.
let selected = 0;
let searching = Promise.resolve();
let listed = {rows: [], more: false};  // The person's own labels.

function list(id, lines) {
  $(id).replaceChildren(...lines.filter(Boolean).map(line => element("li", line)));
}

// A note that is typed but not saved stays with its item, whatever else is shown in between.
const draftKey = item => JSON.stringify(["note", annotator, item.id]);

const post = (route, body) => send(route, {annotator, tab, queue: view?.queue, ...body});

// The page moves on only after the server has stored the change. Until then it takes no other.
async function step(route, body = {}, message = "") {
  if (busy) return;
  busy = true;
  const left = view?.item;
  try {
    view = await post(route, body);
  } catch (error) {
    $("saved").textContent = "";
    const outcome = error instanceof NoReply ? words.perhapsSaved : words.notSaved;
    showError(route === "next" ? error.message : outcome(error.message));
    return;
  } finally {
    busy = false;
  }
  showError("");
  $("saved").textContent = view.notice && view.notice.kind !== "replaced" ? "" : message;
  if (route === "decide") sessionStorage.removeItem(draftKey(left));
  $("note").value = view.item ? sessionStorage.getItem(draftKey(view.item)) ?? view.note ?? view.item.note : "";
  $("search").value = "";
  found = null;
  list("files", []);
  document.activeElement?.blur();
  draw();
  scrollTo(0, 0);
  clearTimeout(summaryTimer);
  summaryTimer = setTimeout(refreshSummary, SUMMARY_DELAY_MS);
  if (isListing()) listOwn();
  // Files that were written when the work ended must not keep a label that has been corrected since.
  if (route === "decide" && !view.item) write();
}

const isListing = () => view.queue === "mine" && !view.item;

async function listOwn(earlier = []) {
  const text = $("filter").value;
  try {
    const {rows, more} = await post("mine", {text, start: earlier.length});
    if (text !== $("filter").value || !view) return;  // A late reply.
    listed = {rows: [...earlier, ...rows], more};
    drawOwn();
  } catch (error) {
    showError(error.message);
  }
}

function decide(label, title) {
  if (!view?.item) return;
  if (label === null && view.queue === "mine") return void step("next");
  const message = label === null ? words.wasSkipped : words.saved(title);
  step("decide", {item: view.item.id, label, note: $("note").value, seen: view.seen}, message);
}

const choose = choice => choice && decide(choice.label, named(choice));
const skip = () => decide(null);
const undo = () => view?.undo && step("undo", {event: view.undo}, words.undone);

async function write() {
  try {
    const files = Object.entries((await post("write")).files);
    list("files", files.length ? files.map(([path, rows]) => words.file(path, rows)) : [words.nothingWritten]);
  } catch (error) {
    showError(error.message);
  }
}

async function refreshSummary() {
  summary = await post("summary").catch(() => summary);
  drawSummary();
}

function titleOf(label, title) {
  if (view.task.binary) return {1: words.match, 0: words.noMatch}[label] ?? label;
  return label === "" ? words.noAnswer : title ?? view.item.choices.find(c => c.label === label)?.title ?? label;
}

const named = choice => titleOf(choice.label, choice.title);

function keyOf(choice, index) {
  if (choice.label === "" || (view.task.binary && choice.label === "0")) return "0";
  return index < NUMBERED_CHOICES ? String(index + 1) : "";
}

function draw() {
  words = speak();
  for (const id of ["search", "note", "filter"]) $(id).placeholder = $(id).ariaLabel = words[id];
  $("welcome").hidden = Boolean(annotator);
  $("work").hidden = !(annotator && view);
  $("rename").hidden = !annotator;
  $("rename").textContent = annotator;
  if ($("work").hidden) return;

  const {task, item} = view;
  document.title = $("title").textContent = `${words[task.purpose]} · ${task.name}`;
  $("work").className = task.kind === "queries" ? "queries" : "pairs";
  for (const button of document.querySelectorAll("[data-queue]")) {
    const {queue} = button.dataset;
    button.textContent = queue === "open" ? words.open : `${words[queue]} ${view[queue]}`;
    button.ariaCurrent = queue === view.queue;
  }
  $("count").textContent = `${view.labelled} / ${view.total}`;
  Object.assign($("progress"), {max: view.total, value: view.labelled});
  $("item").hidden = $("skip").disabled = !item;
  $("item").dataset.id = item?.id ?? "";
  $("undo").disabled = !view.undo;
  $("skip").lastElementChild.textContent = view.queue === "mine" && item ? words.back : words.skip;
  const {notice} = view;
  $("notice").hidden = !notice;
  $("notice").textContent = notice ? words.notices[notice.kind](notice.title !== undefined && named(notice)) : "";
  $("own").hidden = !(isListing() && view.mine);
  $("done").hidden = Boolean(item) || !$("own").hidden;
  $("done-title").textContent = words.done[view.queue];
  $("settle").hidden = !view.conflicts;
  $("settle").textContent = words.settle(view.conflicts);
  if (item) drawItem(task, item);
  drawOwn();
  drawSummary();
}

function drawItem(task, item) {
  const isQuery = task.kind === "queries";
  $("question").textContent = isQuery ? words.queryQuestion : task.binary ? words.pairQuestion : words.classQuestion;
  $("search").hidden = !isQuery;
  const side = runs => element("td", element("div", ...runs.map(([text, differs]) => differs ? element("mark", text) : text)));
  const row = ([name, a, b]) => element("tr", name && element("th", name), side(a), side(b));
  $("texts").replaceChildren(isQuery ? item.text : element("table", ...item.fields.map(row)));

  const spelled = (name, value) =>
    ["teacher", "student"].includes(name) ? titleOf(value) : Object.hasOwn(words.values, value) ? words.values[value] : value;
  const hints = Object.entries(item.hints ?? {}).filter(([name]) => name in words.hints)
    .map(([name, value]) => words.hints[name] + (value && `: ${spelled(name, value)}`));
  const votes = item.votes.map(vote =>
    `${vote.settles ? words.settledBy(vote.annotator) : vote.annotator}: ${titleOf(vote.label)}${vote.note && ` (${vote.note})`}`);
  list("remarks", [hints.join(" · "), ...votes, view.holders.length && words.onSheet(view.holders)]);
  drawChoices();
}

function drawChoices() {
  const {item} = view;
  const buttons = (found ?? item.choices).map((choice, index) => {
    const isSelected = Boolean(found) && index === selected;
    const key = found ? isSelected && "↵" : keyOf(choice, index);
    const source = choice.label === item.answer && element("em", "feedback" in item.hints ? words.feedback : words.model);
    const own = choice.label === view.own && element("em", words.yours);
    const text = element("span", named(choice), own, source, choice.detail && element("small", choice.detail));
    const button = element("button", key && element("kbd", key), text);
    button.classList.toggle("selected", isSelected);
    // The second click of a double click would label the next item unseen.
    button.addEventListener("click", event => event.detail < 2 && choose(choice));
    return button;
  });
  $("choices").replaceChildren(...(buttons.length ? buttons : [element("small", words.nothingFound)]));
}

function drawOwn() {
  const rows = (isListing() ? listed.rows : []).map(({id, texts, own, final, note}) => {
    const outcome = !final ? words.inConflict : final.label !== own.label && words.settledAs(named(final));
    const button = element(
      "button",
      element("span", ...texts.map(text => element("span", text)), note && element("small", note)),
      element("span", element("em", named(own)), outcome && element("small", outcome)),
    );
    button.dataset.id = id;
    button.addEventListener("click", () => step("next", {item: id}));
    return button;
  });
  list("rows", rows.length || !$("filter").value ? rows : [words.noneOfYours]);
  $("more").hidden = !listed.more;
}

function drawSummary() {
  if (!summary || !view) return;
  const {annotators, agreement, interval} = summary;
  const people = Object.entries(annotators).map(([name, count]) => `${name} ${count}`).join(", ");
  const width = interval &&
    words.interval(interval) + (interval.final_margin < interval.margin ? words.finalInterval(interval) : "");
  list("summary", [
    view.task.purpose === "gold" && (width ?? words.noInterval),
    summary.should_stratify && words.stratify,
    agreement && words.agreement(agreement),
    people && words.people(people),
  ]);
}

async function search() {
  const text = $("search").value;
  try {
    const choices = text.trim() ? (await post("find", {text})).choices : null;
    if (text !== $("search").value || !view.item) return;  // A late reply.
    [found, selected] = [choices, 0];
    drawChoices();
  } catch (error) {
    found = null;
    showError(error.message);
  }
}

// With an input method on, `key` is "Process" or a full-width form, but `code` still names the key.
function pressed(event) {
  const digit = /^(?:Digit|Numpad)(\d)$/.exec(event.code);
  const key = event.key.normalize("NFKC").toLowerCase();
  if (key === "/" || /^[a-z\d]$/.test(key)) return key;
  if (digit && !/^(Arrow|Page|Home|End|Insert)/.test(event.key)) return digit[1];
  return event.code === "Slash" ? "/" : /^Key([A-Z])$/.exec(event.code)?.[1].toLowerCase();
}

async function keyInBox(event) {
  // These keys belong to the input method. Safari ends the composition first, and says so only by 229.
  if (event.isComposing || event.keyCode === 229) return;
  if (event.target === $("filter") && event.key === "Enter") return;
  const inSearch = event.target === $("search");
  if (event.key === "Escape" || (event.key === "Enter" && !inSearch)) {
    event.target.blur();
    if (inSearch) {
      $("search").value = "";
      search();
    }
  } else if (inSearch && event.key === "Enter" && !event.repeat) {
    const {item} = view;
    await searching;
    if (item === view.item) choose(found?.[selected]);
  } else if (inSearch && found?.length && ["ArrowDown", "ArrowUp"].includes(event.key)) {
    event.preventDefault();
    selected = (selected + (event.key === "ArrowDown" ? 1 : found.length - 1)) % found.length;
    drawChoices();
  }
}

document.addEventListener("keydown", event => {
  if ($("work").hidden) return;
  if (event.target instanceof HTMLInputElement) return void keyInBox(event);
  const key = pressed(event);
  if (event.repeat || event.altKey || ((event.ctrlKey || event.metaKey) && key !== "z")) return;
  // The focus moves after the key is over, or an input method would type it into the box.
  const focus = id => () => setTimeout(() => $(id).focus());
  const choice = !found && view.item?.choices.find((each, index) => keyOf(each, index) === key);
  const action = choice ? () => choose(choice) : {s: skip, u: undo, z: undo, n: focus("note"), "/": focus("search")}[key];
  if (action) {
    event.preventDefault();
    action();
  }
});

$("search").addEventListener("input", () => { searching = search(); });
$("note").addEventListener("input", () => sessionStorage.setItem(draftKey(view.item), $("note").value));
$("filter").addEventListener("input", () => listOwn());
$("more").addEventListener("click", () => listOwn(listed.rows));
$("skip").addEventListener("click", event => event.detail < 2 && skip());
$("undo").addEventListener("click", undo);
$("write").addEventListener("click", write);
$("settle").addEventListener("click", () => step("next", {queue: "conflicts"}));
for (const button of document.querySelectorAll("[data-queue]")) {
  button.addEventListener("click", () => {
    $("filter").value = "";
    step("next", {queue: button.dataset.queue});
  });
}
$("language").addEventListener("click", () => {
  switchLanguage();
  $("saved").textContent = "";
  draw();
  if (!annotator) showError("");
});

function askName() {
  $("name").value = annotator || (localStorage.annotator ?? "");
  sessionStorage.annotator = annotator = "";
  view = undefined;
  listed = {rows: [], more: false};
  draw();
  $("name").focus();
  $("name").select();
}

$("rename").addEventListener("click", askName);
$("welcome").addEventListener("submit", async event => {
  event.preventDefault();
  localStorage.annotator = sessionStorage.annotator = annotator = $("name").value.trim();
  if (annotator) await step("next");
  else showError(words.noName);
});

if (annotator) {
  draw();
  step("next");
} else {
  askName();
}
