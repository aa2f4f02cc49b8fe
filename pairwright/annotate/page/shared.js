// What the pages share. Users' text enters them only as text nodes, never as markup.
import {WORDS} from "./words.js";

export const $ = id => document.getElementById(id);
let language = localStorage.language ?? (navigator.language.startsWith("zh") ? "zh" : "en");

// The server may have acted on a request whose reply did not arrive.
export class NoReply extends Error {}

export function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children.filter(Boolean));
  return made;
}

export function showError(message) {
  $("error").textContent = message;
  $("error").hidden = !message;
}

// Fills in the fixed words, and returns all those of the language.
export function speak() {
  const words = WORDS[language];
  document.documentElement.lang = language === "zh" ? "zh-CN" : "en";
  for (const each of document.querySelectorAll("[data-word]")) each.textContent = words[each.dataset.word];
  return words;
}

export function switchLanguage() {
  localStorage.language = language = language === "zh" ? "en" : "zh";
}

export async function send(route, body, seconds = 30) {
  let reply, content;
  try {
    reply = await fetch(route, {
      method: "POST",
      headers: {"Content-Type": "application/json"},
      body: JSON.stringify({language, ...body}),
      signal: AbortSignal.timeout(1000 * seconds),
    });
    content = await reply.json();
  } catch {
    throw new NoReply(WORDS[language].unreachable);
  }
  if (!reply.ok) throw new Error(content.error);
  return content;
}
