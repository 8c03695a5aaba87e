// Keyboard shortcuts, drafts and local times. Every page also works without this file.

const saveButton = document.querySelector('button[data-key="Enter"]');
const TEXT_CONTROLS = "input:not([type=radio]), select, textarea";

// A form that has been sent is locked until the answer comes, or the wait is broken off.
let locked = null;

document.addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  if (locked) return event.preventDefault();
  locked = event.target;
  locked.ariaBusy = "true";
  // Not at once, since a disabled control would be left out of the request.
  setTimeout(() => [...(locked?.elements ?? [])].forEach((control) => (control.disabled = true)));
});

function unlock() {
  if (!locked) return;
  for (const control of locked.elements) control.disabled = false;
  locked.ariaBusy = null;
  locked = null;
}
window.addEventListener("pageshow", (event) => event.persisted && unlock());
window.navigation?.addEventListener("navigateerror", unlock);

// What was typed stays in this tab until a page says that it is saved, or its author signs out.
const draftKey = (name) => `${document.body.dataset.account} ${name}`;

for (const notice of document.querySelectorAll("[data-saved]")) {
  const key = draftKey(notice.dataset.saved);
  if (JSON.parse(sessionStorage.getItem(key))?.sent) sessionStorage.removeItem(key);
}
document.querySelector('form[action="/sign-out"]')?.addEventListener("submit", () => sessionStorage.clear());

for (const form of document.querySelectorAll("[data-draft]")) {
  const key = draftKey(form.dataset.draft);
  const fields = JSON.parse(sessionStorage.getItem(key))?.fields ?? [];
  for (const [name, value] of fields) if (form.elements[name]) form.elements[name].value = value;
  if (fields.length) form.querySelector(".restored").hidden = false;

  const keep = (event) => {
    if (locked) return;
    const typed = [...new FormData(form)].filter(([name]) => form.elements[name].type !== "hidden");
    sessionStorage.setItem(key, JSON.stringify({ fields: typed, sent: event.type === "submit" }));
  };
  form.addEventListener("input", keep);
  form.addEventListener("submit", keep);
}

function press(control) {
  // The true category is hidden, and so takes no focus, until the verdict is "confirmed".
  if (control.closest(".if-confirmed")) control.form.elements.verdict.value = "confirmed";
  if (control.matches("a, button, [type=radio]")) control.click();
  else control.focus();
}

document.addEventListener("keydown", (event) => {
  const focused = event.target;
  if (locked) return;
  // A held key must not judge records that nobody has seen.
  if (event.repeat && !focused.matches(TEXT_CONTROLS)) {
    if (event.key === "Enter") event.preventDefault();
    return;
  }
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (event.key === "Escape") return focused.blur();
  // A phone's keyboard has no Shift+Enter, so there Return starts a new line.
  const newLine = event.shiftKey || matchMedia("(pointer: coarse), (max-width: 520px)").matches;
  if (event.key === "Enter" && saveButton && focused.matches(newLine ? "select" : "select, textarea")) {
    event.preventDefault();
    return saveButton.click();
  }
  const hasOwnMeaning =
    (event.key === "Enter" && focused.matches("a, button, summary")) ||
    (["ArrowUp", "ArrowDown"].includes(event.key) && focused.matches("[type=radio]"));
  if (focused.matches(TEXT_CONTROLS) || hasOwnMeaning) return;
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const control = [...document.querySelectorAll("[data-key]")].find((element) => element.dataset.key === key);
  if (control) {
    event.preventDefault();
    press(control);
  }
});

for (const select of document.querySelectorAll("[data-submits]")) {
  select.addEventListener("change", () => select.form.submit());
}

document.querySelector("[data-suggests]")?.addEventListener("click", ({ currentTarget: button }) => {
  button.form.elements.verdict.value = "confirmed";
  button.form.elements.true_category.value = button.dataset.suggests;
  saveButton.focus();
});

for (const time of document.querySelectorAll("time")) {
  time.textContent = new Date(time.dateTime).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
}
