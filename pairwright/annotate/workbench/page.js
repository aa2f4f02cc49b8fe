import {$, element, send, showError, speak, switchLanguage} from "./shared.js";

const CHECK_DELAY_MS = 400, POLL_MS = 200, ROWS = 50, SECONDS_FOR_AN_ANSWER = 600;

let words, state, checked = {}, checkTimer, pollTimer;
let checks = 0, refreshes = 0;  // A reply that a later request has overtaken is ignored.
let asked = {version: 0, against: null, rows: ROWS};

const draft = () => ({template: $("template").value, spec: $("spec").value.trim()});
const typed = () => ({text_a: $("text_a").value, text_b: $("text_b").value});
const styled = (name, made) => Object.assign(made, {className: name});
const option = (value, name) => Object.assign(element("option", name), {value});

function acting(work) {
  return async event => {
    event?.preventDefault();
    try {
      showError("");
      await work(event);
    } catch (error) {
      showError(error.message);
    }
  };
}

function link(name, work) {
  return Object.assign(styled("link", element("button", name)), {onclick: acting(work)});
}

function say(id, text) {
  $(id).textContent = text ?? "";
  $(id).hidden = !text;
}

// The editor

function showEditor() {
  const {fault, price, held_out_price} = checked;
  const lines = $("template").value.split("\n");
  $("lines").replaceChildren(...lines.map((line, n) => styled(n + 1 === fault?.line ? "faulty" : "", element("div", line))));
  say("fault", fault?.line ? words.atLine(fault.line, fault.text) : fault?.text);
  for (const [id, each] of [["price", price], ["test-price", held_out_price]]) {
    $(id).textContent = !each ? "" : !each.is_paid ? words.free : each.calls ? words.price(each) : words.bought;
  }
}

async function check() {
  clearTimeout(checkTimer);
  const number = ++checks, sent = draft(), reply = await send("check", sent);
  if (number !== checks) return;
  if (sessionStorage.unsent === sent.template) sessionStorage.removeItem("unsent");
  checked = reply;
  showEditor();
}

// Until the server has an edit, the tab keeps it, so that a reload loses nothing.
function edited() {
  sessionStorage.unsent = $("template").value;
  checks++;
  checked = {fault: checked.fault};
  showEditor();
  clearTimeout(checkTimer);
  checkTimer = setTimeout(acting(check), CHECK_DELAY_MS);
}

async function load({template, spec, file, dev}) {
  $("template").value = template;
  $("spec").value = spec;
  $("files").textContent = `${file} · ${dev}`;
  showEditor();
  await check();
  await refresh();
}

async function run(heldOut) {
  clearTimeout(checkTimer);
  checks++;
  checked = await send("run", {...draft(), held_out: heldOut});
  sessionStorage.removeItem("unsent");
  showEditor();
  if (checked.fault) return;
  asked = {version: 0, against: null, rows: ROWS};
  await refresh(true);
}

async function showPrompt(body) {
  $("sent").textContent = (await send("prompt", body)).prompts.join("\n\n");
  $("exact").showModal();
}

// The results

async function refresh(wasRunning = false) {
  clearTimeout(pollTimer);
  const number = ++refreshes, reply = await send("state", asked);
  if (number !== refreshes) return;
  wasRunning ||= state?.running;
  state = reply;
  showResults();
  if (state.running) pollTimer = setTimeout(acting(() => refresh()), POLL_MS);
  else if (wasRunning) await check();
}

async function change(route, body) {
  await send(route, body);
  await refresh();
  await check();
}

function showResults() {
  const {running, versions} = state;
  $("money").textContent = [state.spent && words.spent(state.spent), state.left && words.left(state.left)].filter(Boolean).join(" · ");
  for (const id of ["run", "test", "ask"]) $(id).disabled = Boolean(running);
  $("stop").hidden = $("working").hidden = !running;
  if (running) {
    Object.assign($("progress"), {max: state.pairs, value: running.done});
    $("done").textContent = words.done(running.done, state.pairs);
  }
  say("notice", state.notice);
  say("tested", state.held_out_sentence);
  $("sentence").textContent = state.version || running ? state.sentence : words.first(state.pairs);
  $("unseen").hidden = !state.held_out;
  $("unseen-title").textContent = words.unseen(state.held_out);
  $("chosen").hidden = !state.examples.length;
  $("examples").replaceChildren(...state.examples.map(exampleRow));

  const titles = [words.version, words.model, state.metric, words.fixedColumn, words.brokenColumn, words.million, ""];
  const header = element("tr", ...titles.map(title => element("th", title)));
  $("versions").replaceChildren(...(versions.length ? [header, ...versions.toReversed().map(versionRow)] : []));
  $("comparing").hidden = versions.length < 2 || Boolean(running);
  const numbers = () => versions.map(({number}) => option(number, words.numbered(number)));
  $("version").replaceChildren(...numbers());
  $("against").replaceChildren(option(0, words.nothing), ...numbers().filter(each => +each.value !== state.version));
  $("version").value = state.version;
  $("against").value = state.against;
  $("changes").replaceChildren(...state.changes.map(({change, line}) => styled(change, element("li", change === "added" ? "+ " : "− ", line))));
  $("rows").replaceChildren(...state.rows.map(pairRow));
  $("more").hidden = !state.more;
}

function exampleRow({id, texts, label}) {
  const remove = link(words.remove, () => change("example", {pair: id, wanted: false}));
  return element("li", element("span", texts.join(" | ")), element("small", label), remove);
}

function versionRow({number, model, examples, value, interval, fixed, broken, cost}) {
  const bounds = interval && element("small", ` ${interval.map(each => each.toFixed(3)).join("–")}`);
  const restore = link(words.restore, async () => load(await send("restore", {...draft(), version: number})));
  const cells = [
    [`${number}`], [model, examples && words.withExamples(examples)], [value?.toFixed(3) ?? "–", bounds],
    ...[fixed, broken].map(count => [number > 1 ? `${count}` : "–"]), [cost], [restore],
  ];
  return styled(number === state.version ? "shown" : "", element("tr", ...cells.map(each => element("td", ...each))));
}

function verdictLine({answer, score, reason, remark}, version) {
  const said = element("b", version && words.numbered(version) + words.colon, words.said(answer, score?.toFixed(2)));
  return styled("verdict", element("p", said, " ", reason, remark && element("small", ` ${remark}`)));
}

function pairRow({id, kind, texts, label, is_corrected, verdict, other}) {
  const choice = element("select", ...state.labels.map((each, n) => option(n, each.name)));
  choice.value = state.labels.findIndex(each => each.value === label);
  choice.onchange = acting(() => change("label", {pair: id, label: state.labels[choice.value].value}));
  const top = element(
    "div",
    element("strong", words[kind]),
    element("label", is_corrected ? words.corrected : words.label, " ", state.labels.length ? choice : label),
    link(words.makeExample, () => change("example", {pair: id})),
    link(words.exactPrompt, () => showPrompt({pair: id, version: state.version})),
  );
  const sides = texts.map(runs => element("div", ...runs.map(([text, differs]) => differs ? element("mark", text) : text)));
  const both = Object.assign(styled("texts", element("div", ...sides)), {translate: false});
  const earlier = other && styled("verdict earlier", verdictLine(other, state.against));
  return styled(kind, element("li", styled("line", top), both, verdictLine(verdict, state.version), earlier));
}

function showWords() {
  words = speak();
  document.title = `${words.title} · pairwright`;
  for (const id of ["template", "text_a", "text_b"]) $(id).ariaLabel = $(id).placeholder = words[id];
}

$("template").oninput = $("spec").oninput = edited;
$("template").onkeydown = event => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) $("run").click();
};
$("run").onclick = acting(() => run(false));
$("test").onclick = acting(() => run(true));
$("stop").onclick = acting(() => send("stop", {}));
$("preview").onclick = acting(() => showPrompt({...draft(), ...typed()}));
$("typed").onsubmit = acting(async () => {
  $("asked").replaceChildren();
  $("asked").append(verdictLine(await send("ask", {...draft(), ...typed()}, SECONDS_FOR_AN_ANSWER)));
  await refresh();
});
const showing = choose => acting(() => {
  Object.assign(asked, choose());
  return refresh();
});
$("version").onchange = showing(() => ({version: +$("version").value, against: null}));
$("against").onchange = showing(() => ({against: +$("against").value}));
$("more").onclick = showing(() => ({rows: asked.rows + ROWS}));
$("language").onclick = acting(() => {
  switchLanguage();
  showWords();
  showEditor();
  return refresh();
});

showWords();
acting(async () => {
  const opened = await send("open", {});
  await load({...opened, template: sessionStorage.unsent ?? opened.template});
})();
